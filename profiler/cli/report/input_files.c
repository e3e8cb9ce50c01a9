#include "profiler/cli/report/input_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "profiler/capture/perf_import.h"
#include "profiler/cli/common/cli.h"
#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"

/* Takes over the path, which is NULL when memory ran out. */
static bool add_file(struct input_files *files, char *path, bool is_optional)
{
    if (path &&
        !vec_push(&files->list, (struct input_file){.path = path, .is_optional = is_optional}))
        return true;
    free(path);
    return cli_have_memory(-ENOMEM);
}

/* Opens a regular file and reads its magic, or returns NULL. A pipe could be read only once. */
static FILE *open_at_magic(const char *path, char magic[RECORDING_MAGIC_SIZE])
{
    struct stat status;
    FILE *file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                     ? fopen(path, "rbe")
                     : NULL;

    memset(magic, 0, RECORDING_MAGIC_SIZE);
    if (file && fread(magic, RECORDING_MAGIC_SIZE, 1, file) != 1)
        magic[0] = 0;
    return file;
}

/* A file that we may not read counts, so that the report says why it is missing. */
static bool may_be_recording(const char *path)
{
    char magic[RECORDING_MAGIC_SIZE];

    errno = 0;

    FILE *file = open_at_magic(path, magic);
    if (!file)
        return errno == EACCES;
    fclose(file);
    return memcmp(magic, RECORDING_MAGIC, sizeof(magic)) == 0 || perf_data_has_magic(magic);
}

static int is_current(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && fnmatch("*.old", entry->d_name, 0) &&
           fnmatch("*" TEMPORARY_SUFFIX, entry->d_name, 0);
}

static bool add_directory(struct input_files *files, const char *directory)
{
    const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
    size_t before = files->list.count;
    struct dirent **entries;
    int count = scandir(directory, &entries, is_current, alphasort);
    bool is_added = true;

    if (count < 0) {
        cli_error("cannot read the directory %s: %s", directory, strerror(errno));
        return false;
    }
    for (int i = 0; i < count; i++) {
        char *path;

        if (asprintf(&path, "%s%s%s", directory, slash, entries[i]->d_name) < 0)
            path = NULL;
        if (is_added && (!path || may_be_recording(path)))
            is_added = add_file(files, path, true);
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    /* Reading the directory as a file gives the error for one that has no recordings. */
    return is_added && (files->list.count > before || add_file(files, strdup(directory), false));
}

static bool add_matches(struct input_files *files, const char *pattern)
{
    glob_t found;
    int result = glob(pattern, 0, NULL, &found);
    bool is_added =
        result ? add_file(files, result == GLOB_NOSPACE ? NULL : strdup(pattern), false) : true;

    for (size_t i = 0; !result && is_added && i < found.gl_pathc; i++)
        is_added = add_file(files, strdup(found.gl_pathv[i]), true);
    globfree(&found);
    return is_added;
}

bool input_files_add(struct input_files *files, const char *word, bool is_optional)
{
    struct stat status;
    bool exists = strcmp(word, "-") != 0 && stat(word, &status) == 0;

    if (exists && S_ISDIR(status.st_mode) && !perf_data_is_directory(word))
        return add_directory(files, word);
    if (!exists && strpbrk(word, "*?["))
        return add_matches(files, word);
    return add_file(files, strdup(word), is_optional && exists);
}

/* What is wrong with a file is left for the real reading to find. */
static int read_clock(struct input_file *input, bool with_duration)
{
    char magic[RECORDING_MAGIC_SIZE];
    FILE *file = open_at_magic(input->path, magic);
    struct catalog *catalog = catalog_new();
    struct error ignored;
    int result = catalog ? 0 : -ENOMEM;

    if (catalog && file && memcmp(magic, RECORDING_MAGIC, sizeof(magic)) == 0) {
        result = recording_read_outline(file, input->path, with_duration, catalog, &ignored);
        input->clock = recording_clock_of(catalog);
    }
    if (file)
        fclose(file);
    catalog_free(catalog);
    return result == -ENOMEM ? result : 0;
}

static int compare_starts(const void *left, const void *right)
{
    const struct input_file *a = left, *b = right;

    if (a->clock.start != b->clock.start)
        return COMPARE(a->clock.start, b->clock.start);
    return strcmp(a->path, b->path);
}

bool input_file_is_part(const struct input_files *files, const struct input_file *file)
{
    vec_for_each(other, &files->list)
        if (file->clock.run && other->clock.run == file->clock.run &&
            other->clock.run_time != file->clock.run_time)
            return true;
    return false;
}

int input_files_place(struct input_files *files, bool by_wall_clock, struct error *error)
{
    bool has_any_start = false;

    if (files->list.count < 2 && !by_wall_clock)
        return 0;
    vec_for_each(file, &files->list) {
        if (read_clock(file, by_wall_clock))
            return error_no_memory(error);
        has_any_start |= file->clock.start != 0;
    }
    vec_for_each(file, &files->list) {
        if (by_wall_clock && !file->clock.start && (!file->is_optional || !has_any_start))
            return error_set(
                error, ENODATA,
                "--time with a time of day needs files from 'pmcprof record', which say when "
                "they began, and %s is none; give seconds from its start",
                file->path);
        files->on_one_axis = files->on_one_axis || by_wall_clock || input_file_is_part(files, file);
    }
    if (files->on_one_axis)
        vec_sort(&files->list, compare_starts);
    return 0;
}

bool input_files_keep_span(struct input_files *files, uint64_t from, uint64_t to)
{
    size_t kept = 0;

    vec_for_each(file, &files->list) {
        if (file->clock.start && file->clock.start < to &&
            file->clock.start + file->clock.duration >= from)
            files->list.items[kept++] = *file;
        else
            free(file->path);
    }
    files->list.count = kept;
    return kept > 0;
}

void input_files_free(struct input_files *files)
{
    vec_for_each(file, &files->list)
        free(file->path);
    vec_free(&files->list);
    files->on_one_axis = false;
}

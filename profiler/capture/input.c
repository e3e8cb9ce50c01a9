#include "profiler/capture/input.h"

#include <unistd.h>

#include "notice/recordings.h"
#include "profiler/capture/perf_import.h"
#include "profiler/format/recording.h"
#include "profiler/resolve/namer.h"

/* How many bytes of the magic may be wrong in a file that is still taken for ours, but damaged. */
#define MAGIC_TOLERANCE 2

static size_t magic_differences(const char *head)
{
    size_t differences = 0;

    for (size_t i = 0; i < RECORDING_MAGIC_SIZE; i++)
        differences += head[i] != RECORDING_MAGIC[i];
    return differences;
}

static const char *kind_of_file(const char *head)
{
    if (memcmp(head, "\177ELF", 4) == 0)
        return "a program, not a recording; record it with 'pmcprof record -- PROGRAM'";
    if (memcmp(head, "\037\213", 2) == 0 || memcmp(head, "\3757zXZ", 5) == 0 ||
        memcmp(head, "\050\265\057\375", 4) == 0 || memcmp(head, "BZh", 3) == 0 ||
        memcmp(head, "PK\003\004", 4) == 0)
        return "a compressed file, not a recording; unpack it first";
    return "neither a pmcprof recording nor a perf.data file; make one with 'pmcprof record'";
}

static int read_own(FILE *file, const char *name, const struct input_options *options,
                    struct catalog *catalog, struct sink *sink, struct error *error)
{
    const struct module_search *search = &options->search;
    int result = recording_read(file, name, catalog, sink, options->progress, error);

    if (result == 0)
        result = namer_apply_late_maps(catalog, search, error);
    /* Otherwise a recording stands alone: no file is opened unless the user pointed to some. */
    if (result == 0 && (search->symfs || search->debug_dir_count || search->use_debuginfod))
        result = namer_improve(catalog, search, false, options->progress, error);
    return result;
}

static int read_perfs(FILE *file, const char *name, const struct input_options *options,
                      struct catalog *catalog, struct sink *sink, struct error *error)
{
    const struct module_search *search = &options->search;
    int result = perf_data_read(file, name, options, catalog, sink, error);

    if (result == 0 && !options->skip_lines && (search->symfs || search->debug_dir_count))
        result = namer_improve(catalog, search, true, options->progress, error);
    return result;
}

static const char *path_advice(const struct input_options *options)
{
    return options->path_advice ? options->path_advice : "name a recording with -i";
}

static int read_by_content(FILE *file, const char *name, const struct input_options *options,
                           struct catalog *catalog, struct sink *sink, struct error *error)
{
    char head[RECORDING_MAGIC_SIZE] = {0};
    size_t size = fread(head, 1, sizeof(head), file);
    int cause = errno;

    if (ferror(file) && cause == EISDIR && perf_data_is_directory(name))
        return error_set(error, ENOTSUP,
                         "%s is a directory-format perf recording; join its parts with "
                         "'perf inject -i %s -o - > FILE'",
                         name, name);
    if (ferror(file) && cause == EISDIR)
        return error_set(error, cause, "%s is a directory; %s", name, path_advice(options));
    if (ferror(file))
        return error_set(error, cause, "cannot read %s: %s", name, strerror(cause));
    if (size == 0)
        return error_set(error, ENODATA, "%s is empty; make a recording with 'pmcprof record'",
                         name);
    if (size < sizeof(head) && memcmp(head, RECORDING_MAGIC, size) == 0)
        return error_set(error, EBADMSG,
                         "%s is cut short within its header; copy it again, or record again", name);
    if (perf_data_has_magic(head))
        return read_perfs(file, name, options, catalog, sink, error);

    size_t differences = magic_differences(head);
    if (differences > MAGIC_TOLERANCE)
        return error_set(error, EBADMSG, "%s is %s", name, kind_of_file(head));
    if (differences) {
        catalog->incomplete = true;
        if (notices_add(&catalog->notices, NOTICE(notice_damaged_magic, .subject = name)))
            return error_no_memory(error);
    }
    return read_own(file, name, options, catalog, sink, error);
}

static int explain_open_failure(const char *path, const struct input_options *options, int cause,
                                struct error *error)
{
    const char *remedy = path_advice(options);

    if (cause == ENOENT && !options->path_advice)
        remedy = "make one with 'pmcprof record -- COMMAND', or name another with -i";
    else if (cause == EACCES)
        remedy = "a recording is private to the user who made it: use sudo, or chown it";
    return error_set(error, cause, "cannot open %s: %s; %s", path, strerror(cause), remedy);
}

int input_read(const char *path, const struct input_options *options, struct catalog *catalog,
               struct sink *sink, struct error *error)
{
    if (strcmp(path, "-") == 0) {
        if (isatty(STDIN_FILENO))
            return error_set(error, EINVAL,
                             "standard input is a terminal; pipe a recording in, or name a file");
        return read_by_content(stdin, "standard input", options, catalog, sink, error);
    }

    FILE *file = fopen(path, "rbe");
    if (!file)
        return explain_open_failure(path, options, errno, error);

    int result = read_by_content(file, path, options, catalog, sink, error);
    fclose(file);
    return result;
}

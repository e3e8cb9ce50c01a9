#include "profiler/continuous/series.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "profiler/format/output_file.h"
#include "profiler/format/recording.h"

#define FINISHED "."
#define UNFINISHED "-unfinished."
#define STAMP_SHAPE "00000000-000000-000"

struct file_series {
    char *path;
    struct series_limits limits;
    uint64_t newest_stamp; /* milliseconds since 1970 */
};

struct file_name {
    char text[NAME_MAX + sizeof(UNFINISHED STAMP_SHAPE)];
};

static struct file_name name_of(const struct output_place *place, const char *kind,
                                const char *stamp)
{
    struct file_name name;

    snprintf(name.text, sizeof(name.text), "%s%.12s%.19s", place->name, kind, stamp);
    return name;
}

static const char *stamp_of(const struct series_file *file)
{
    return file->path + strlen(file->path) - strlen(STAMP_SHAPE);
}

/* Sorted, so a series' files come oldest first. Free the names also after a failure. */
static int list_directory(const struct output_place *place, struct names *names)
{
    return procfs_list(names, "/proc/self/fd/%d", place->directory);
}

/* The stamp in the name of a file of this series and kind, or NULL. */
static const char *stamp_in(const struct output_place *place, const char *name, const char *kind)
{
    size_t length = strlen(place->name);

    if (strlen(name) != length + strlen(kind) + strlen(STAMP_SHAPE) ||
        strncmp(name, place->name, length) != 0 || strncmp(name + length, kind, strlen(kind)) != 0)
        return NULL;

    const char *stamp = name + length + strlen(kind);
    for (size_t i = 0; STAMP_SHAPE[i]; i++)
        if (STAMP_SHAPE[i] == '-' ? stamp[i] != '-' : !isdigit((unsigned char)stamp[i]))
            return NULL;
    return stamp;
}

static uint64_t parse_stamp(const char *stamp)
{
    struct tm utc = {0};
    const char *rest = strptime(stamp, "%Y%m%d-%H%M%S-", &utc);

    return rest && timegm(&utc) > 0 ? (uint64_t)timegm(&utc) * 1000 + strtoull(rest, NULL, 10) : 0;
}

/* Opens a regular file that starts as a recording does, just after the magic. Else NULL. */
static FILE *open_recording(const struct output_place *place, const char *name, struct stat *status)
{
    int fd = openat(place->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    char magic[RECORDING_MAGIC_SIZE];

    if (file && fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
        fread(magic, sizeof(magic), 1, file) == 1 &&
        memcmp(magic, RECORDING_MAGIC, sizeof(magic)) == 0)
        return file;
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    return NULL;
}

static int stop_at_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    (void)sink;
    (void)sample;
    return error_set(error, ECANCELED, "it has a sample");
}

/* Every report of several files would fail on a cut file without samples. In doubt, false. */
static bool is_worthless(const struct output_place *place, const char *name)
{
    struct stat status = {0};
    struct error ignored;
    struct sink sink = {.add_sample = stop_at_sample};
    struct catalog *catalog = catalog_new();
    FILE *file = open_recording(place, name, &status);
    bool worthless =
        file ? catalog && recording_read(file, name, catalog, &sink, NULL, &ignored) == -EBADMSG
             : S_ISREG(status.st_mode) && status.st_size < RECORDING_MAGIC_SIZE;

    if (file)
        fclose(file);
    catalog_free(catalog);
    return worthless;
}

static int settle(const struct output_place *place, const char *stamp, bool is_whole,
                  struct error *error)
{
    struct file_name name = name_of(place, UNFINISHED, stamp);
    struct file_name finished = name_of(place, FINISHED, stamp);
    int directory = place->directory;

    if (!is_whole && is_worthless(place, name.text)
            ? unlinkat(directory, name.text, 0) == 0
            : renameat(directory, name.text, directory, finished.text) == 0)
        return 0;

    int cause = errno;
    return error_set(error, cause, "cannot rename %s to %s: %s; check its directory", name.text,
                     finished.text, strerror(cause));
}

static int adopt(const struct output_place *place, const char *name, const char *stamp,
                 struct error *error)
{
    struct stat status;
    FILE *file = open_recording(place, name, &status);

    if (!file)
        return 0;

    bool in_use = output_file_in_use(fileno(file));
    fclose(file);
    if (in_use)
        return error_set(error, EBUSY,
                         "another pmcprof is writing %s; wait for it, or choose another name with "
                         "-o",
                         name);
    if (faccessat(place->directory, name_of(place, FINISHED, stamp).text, F_OK, 0) == 0)
        return 0;
    return settle(place, stamp, false, error);
}

static int join_earlier_files(struct file_series *series, const struct output_place *place,
                              struct error *error)
{
    struct names names;
    int result = list_directory(place, &names);

    if (result < 0)
        output_failure(series->path, -result, error);
    vec_for_each(name, &names.list) {
        const char *unfinished = stamp_in(place, *name, UNFINISHED);
        const char *stamp = unfinished ? unfinished : stamp_in(place, *name, FINISHED);

        if (stamp && parse_stamp(stamp) > series->newest_stamp)
            series->newest_stamp = parse_stamp(stamp);
        if (unfinished && result == 0)
            result = adopt(place, *name, unfinished, error);
    }
    names_free(&names);
    return result;
}

int series_open(const char *path, struct series_limits limits, struct file_series **series,
                struct error *error)
{
    struct file_series *made = malloc(sizeof(*made));
    struct output_place place;

    if (!made)
        return error_no_memory(error);
    *made = (struct file_series){.path = strdup(path), .limits = limits};

    int result = output_place_find(path, false, &place, error);
    if (result == 0 && (place.name[0] == '.' || strcmp(path, "-") == 0 ||
                        (place.status.st_mode && !S_ISREG(place.status.st_mode))))
        result =
            error_set(error, EINVAL,
                      "the files are named after -o, so it takes a plain, visible file's name, "
                      "such as profiles/app, and not '%s'",
                      path);
    if (result == 0)
        result = made->path ? join_earlier_files(made, &place, error) : error_no_memory(error);
    output_place_close(&place);
    if (result < 0)
        series_free(made);
    else
        *series = made;
    return result;
}

int series_list_stamps(const char *path, struct names *stamps, struct error *error)
{
    struct output_place place;
    struct names names = {0};
    int result = output_place_find(path, false, &place, error);

    *stamps = (struct names){0};
    if (result == 0 && (result = list_directory(&place, &names)) < 0)
        output_failure(path, -result, error);
    vec_for_each(name, &names.list) {
        const char *stamp = stamp_in(&place, *name, FINISHED);

        if (result == 0 && stamp && names_add(stamps, stamp))
            result = error_no_memory(error);
    }
    names_free(&names);
    output_place_close(&place);
    return result;
}

void series_free(struct file_series *series)
{
    if (series)
        free(series->path);
    free(series);
}

static void release(struct series_file *file)
{
    output_place_close(&file->place);
    free(file->path);
    file->path = NULL;
}

/* The path is resolved for each file, so that a directory that was deleted can be made again. */
int series_create(struct file_series *series, struct series_file *file, struct error *error)
{
    uint64_t now = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
    char date[32] = "";
    struct tm utc;

    /* The order of the names must hold even when the clock is set back. */
    series->newest_stamp = now > series->newest_stamp ? now : series->newest_stamp + 1;

    time_t seconds = (time_t)(series->newest_stamp / 1000);
    if (gmtime_r(&seconds, &utc))
        strftime(date, sizeof(date), "%Y%m%d-%H%M%S", &utc);
    if (asprintf(&file->path, "%s" FINISHED "%15s-%03u", series->path, date,
                 (unsigned)(series->newest_stamp % 1000)) < 0) {
        file->path = NULL;
        return error_no_memory(error);
    }

    int result = output_place_find(series->path, false, &file->place, error);
    if (result == 0) {
        file->fd =
            openat(file->place.directory, name_of(&file->place, UNFINISHED, stamp_of(file)).text,
                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        result = file->fd < 0 ? output_failure(file->path, errno, error) : 0;
    }
    if (result == 0) /* A file system may have no locks. */
        fcntl(file->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    else
        release(file);
    return result;
}

/* A file is of the series only if both its name and its first bytes say so. */
static int delete_oldest(const struct series_limits *limits, const struct output_place *place,
                         struct error *error)
{
    uint64_t files = 0, bytes = 0;
    struct names names;
    int result = list_directory(place, &names) == -ENOMEM ? error_no_memory(error) : 0;

    for (size_t i = names.list.count; result == 0 && i--;) {
        const char *name = names.list.items[i];
        struct stat status;
        FILE *file = stamp_in(place, name, FINISHED) ? open_recording(place, name, &status) : NULL;

        if (!file)
            continue;
        fclose(file);
        files++;
        bytes += (uint64_t)status.st_size;
        if (files > 1 &&
            ((limits->files && files > limits->files) ||
             (limits->bytes && bytes > limits->bytes)) &&
            unlinkat(place->directory, name, 0) && errno != ENOENT) {
            int cause = errno;

            result = error_set(error, cause, "cannot delete %s: %s; delete it by hand", name,
                               strerror(cause));
        }
    }
    names_free(&names);
    return result;
}

int series_publish(const struct file_series *series, struct series_file *file, bool is_whole,
                   struct error *error)
{
    /* A network file system may report a failed write only here. */
    int cause = close(file->fd) && errno != EINTR ? errno : 0;
    int result = settle(&file->place, stamp_of(file), is_whole && !cause, error);

    if (result == 0 && (series->limits.files || series->limits.bytes))
        result = delete_oldest(&series->limits, &file->place, error);
    if (cause)
        result = output_failure(file->path, cause, error);
    release(file);
    return result;
}

void series_discard(struct series_file *file)
{
    if (!file->path)
        return;
    unlinkat(file->place.directory, name_of(&file->place, UNFINISHED, stamp_of(file)).text, 0);
    close(file->fd);
    release(file);
}

/* Where a command's result goes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiler/cli/common/reporting.h"
#include "profiler/format/output_place.h"
#include "profiler/format/recording.h"

#define COLUMNS_OF_A_FILE 132
#define MIN_COLUMNS 40
#define MAX_COLUMNS 10000

bool result_is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

/* Opens a regular file that is to be overwritten, unless it is a recording. */
static int open_existing(const struct output_place *place, const char *path, struct error *error)
{
    char head[RECORDING_MAGIC_SIZE];
    int fd = output_place_open(place, path, O_RDWR, false, error);

    if (fd == -EACCES)
        return output_place_open(place, path, O_WRONLY, false, error);
    if (fd < 0 || pread(fd, head, sizeof(head), 0) != (ssize_t)sizeof(head) ||
        (memcmp(head, RECORDING_MAGIC, sizeof(head)) != 0 &&
         memcmp(head, "PERFILE2", sizeof(head)) != 0))
        return fd;
    close(fd);
    return error_set(error, EEXIST,
                     "%s is a recording, and a report would destroy it; choose another name (-i "
                     "names the recording to read)",
                     path);
}

static int check_place(const struct output_place *place, const char *path, struct error *error)
{
    mode_t mode = place->status.st_mode;

    if (!mode)
        return faccessat(place->directory, ".", W_OK | X_OK, 0) ? output_failure(path, errno, error)
                                                                : 0;
    /* Opening a pipe would wait for its reader, and closing it would end the reader's input. */
    if (S_ISFIFO(mode) || S_ISCHR(mode))
        return faccessat(place->directory, place->name, W_OK, 0)
                   ? output_failure(path, errno, error)
                   : 0;

    int fd = open_existing(place, path, error);
    return fd < 0 ? fd : close(fd);
}

bool result_check(const char *path, bool is_binary)
{
    struct output_place place;
    struct error error;

    if (result_is_standard_output(path)) {
        if (!is_binary || !isatty(STDOUT_FILENO))
            return true;
        cli_error("this format is binary and would garble the terminal; name a file with -o");
        return false;
    }

    int result = output_place_find(path, true, &place, &error);
    if (!result)
        result = check_place(&place, path, &error);
    output_place_close(&place);
    return cli_succeeded(result, &error);
}

/*
 * A second name may be another user's hard link to a file that is not theirs. Looking the name up
 * shows the count and the identity at one moment, which the descriptor would not.
 */
static bool has_one_name(const struct output_place *place)
{
    struct stat named;

    return fstatat(place->directory, place->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           is_same_file(&named, &place->status) && named.st_nlink == 1;
}

/* Others may have an existing file open already, so a private result gets a new one. */
static int open_place(const struct output_place *place, const char *path, bool is_private,
                      struct error *error)
{
    const struct stat *status = &place->status;

    if (status->st_mode && !S_ISREG(status->st_mode))
        return output_place_open(place, path, O_WRONLY, is_private, error);
    if (status->st_mode) {
        bool is_exposed = is_private && (status->st_uid != geteuid() || (status->st_mode & 077));
        int fd = open_existing(place, path, error);

        if (fd < 0)
            return fd;

        bool in_place = place->is_descriptor || (!is_exposed && has_one_name(place));
        int cause =
            (in_place ? ftruncate(fd, 0) : unlinkat(place->directory, place->name, 0)) ? errno : 0;
        if (in_place && !cause)
            return fd;
        close(fd);
        if (cause)
            return output_failure(path, cause, error);
    }

    int fd = openat(place->directory, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    is_private ? 0600 : 0666);
    return fd < 0 ? output_failure(path, errno, error) : fd;
}

static FILE *open_result(const char *path, bool is_private)
{
    struct output_place place;
    struct error error;

    signal(SIGXFSZ, SIG_IGN); /* so that a file size limit is an error that we can explain */
    if (result_is_standard_output(path))
        return stdout;

    int fd = output_place_find(path, true, &place, &error);
    if (!fd)
        fd = open_place(&place, path, is_private, &error);
    output_place_close(&place);
    if (!cli_succeeded(fd < 0, &error))
        return NULL;

    FILE *out = fdopen(fd, "w");
    if (!cli_have_memory(!out))
        close(fd);
    return out;
}

FILE *result_open(const char *path)
{
    return open_result(path, false);
}

FILE *result_open_private(const char *path)
{
    return open_result(path, true);
}

bool result_close(FILE *out, const char *path, int writer_result)
{
    bool failed = ferror(out);

    failed |= (out == stdout ? fflush(out) : fclose(out)) != 0;
    if (failed)
        cli_error("cannot finish writing %s: %s; make room, or write it elsewhere",
                  result_is_standard_output(path) ? "standard output" : path, strerror(errno));
    return !failed && cli_have_memory(writer_result);
}

static unsigned long columns_of(FILE *out)
{
    const char *setting = getenv("COLUMNS");
    unsigned long columns = setting ? strtoul(setting, NULL, 10) : 0;
    struct winsize size;

    if (columns)
        return columns;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    return COLUMNS_OF_A_FILE;
}

struct output_options result_options(FILE *out)
{
    unsigned long columns = columns_of(out);

    return (struct output_options){
        .columns = columns < MIN_COLUMNS   ? MIN_COLUMNS
                   : columns > MAX_COLUMNS ? MAX_COLUMNS
                                           : (unsigned)columns,
        .color = cli_wants_color(out),
    };
}

/* Where a command's result goes. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiler/cli/common/reporting.h"
#include "profiler/format/recording.h"

#define COLUMNS_OF_A_FILE 132
#define MIN_COLUMNS 40
#define MAX_COLUMNS 10000

bool result_is_standard_output(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static bool holds_a_recording(const char *path)
{
    char head[RECORDING_MAGIC_SIZE];
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;

    bool is_whole = read(fd, head, sizeof(head)) == (ssize_t)sizeof(head);
    close(fd);
    return is_whole && (memcmp(head, RECORDING_MAGIC, sizeof(head)) == 0 ||
                        memcmp(head, "PERFILE2", sizeof(head)) == 0);
}

static bool reject_path(const char *path, int cause)
{
    cli_error("cannot write %s: %s; %s", path, strerror(cause),
              cause == ENOENT   ? "create its directory, or choose another"
              : cause == EISDIR ? "give the name of a file"
                                : "choose a place that you can write to");
    return false;
}

static bool check_new_file(const char *path)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof(copy), "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0 || reject_path(path, errno);
}

bool result_check(const char *path, bool is_binary)
{
    struct stat status;

    if (result_is_standard_output(path)) {
        if (!is_binary || !isatty(STDOUT_FILENO))
            return true;
        cli_error("this format is binary and would garble the terminal; name a file with -o");
        return false;
    }
    if (stat(path, &status))
        return errno == ENOENT && *path ? check_new_file(path) : reject_path(path, errno);
    if (S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode))
        return reject_path(path, S_ISDIR(status.st_mode) ? EISDIR : EPERM);
    if (S_ISREG(status.st_mode) && holds_a_recording(path)) {
        cli_error("%s is a recording, and a report would destroy it; choose another name (-i "
                  "names the recording to read)",
                  path);
        return false;
    }
    return access(path, W_OK) == 0 || reject_path(path, errno);
}

FILE *result_open(const char *path)
{
    signal(SIGXFSZ, SIG_IGN); /* so that a file size limit is an error that we can explain */
    if (result_is_standard_output(path))
        return stdout;

    FILE *out = fopen(path, "we");
    if (!out)
        reject_path(path, errno);
    return out;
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

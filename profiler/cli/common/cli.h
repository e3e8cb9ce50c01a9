/*
 * What the commands share. Only this layer prints or exits. A function here that can fail prints
 * the error itself and returns false; only a command's `run` returns an exit status.
 */
#ifndef PMC_CLI_CLI_H
#define PMC_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

#include "internal/error.h"
#include "internal/progress.h"
#include "notice/notices.h"

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* of record and stat, whose other statuses are the command's */
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

#define DEFAULT_RECORDING "pmcprof.data"

struct command {
    const char *name;
    const char *summary;
    const char *help;                  /* usage, options and examples */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

/* One line on standard error. Control bytes in it are made harmless. */
PRINTF_LIKE(2) void cli_message(const char *prefix, const char *format, ...);

#define CLI_ERROR_PREFIX "error: "
#define cli_error(...) cli_message(CLI_ERROR_PREFIX, __VA_ARGS__)
#define cli_warning(...) cli_message("warning: ", __VA_ARGS__)
#define cli_note(...) cli_message("", __VA_ARGS__)

/* From then on, only errors are printed. */
void cli_be_quiet(void);

/* Turns a library's result into ours: true for 0, else it prints the error. */
bool cli_succeeded(int result, const struct error *error);

/* True for 0. Any other result means that memory ran out, which it reports. */
bool cli_have_memory(int result);

/* Whether that has ever failed. */
bool cli_ran_out_of_memory(void);

/* Prints the notices from *shown on as warnings, except minor ones, and advances it. */
void cli_show_notices(const struct notices *notices, size_t *shown);

/* True on a terminal, unless NO_COLOR is set or TERM is dumb. */
bool cli_wants_color(FILE *stream);

/*
 * A status line on a terminal's standard error, which appears only once work has taken a moment.
 * It asks the work to stop when a signal arrives that cli_catch_signals caught after this call.
 */
struct progress *cli_progress_begin(void);
void cli_progress_end(void);

enum {
    OPTION_END = -1,
    OPTION_BAD = '?', /* already reported, with the nearest option's name */
};

/*
 * getopt_long, with our messages. A leading '+' in `letters` stops at the first operand.
 * -h and --help print the command's help and exit.
 */
int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *options);

/* Seconds, or a number with a unit such as ms, m or h. Reports nothing. */
bool cli_read_time(const char *text, uint64_t *nanoseconds);

/* These report a bad value themselves, naming the option, and return false. */
bool cli_parse_number(const char *option, const char *text, uint64_t min, uint64_t max,
                      uint64_t *value);
bool cli_parse_ids(const char *option, const char *text, uint64_t min, number_list *list);
bool cli_parse_seconds(const char *option, const char *text, uint64_t *nanoseconds);
/* For the options that perf has in milliseconds: a bare number is that, and a unit is taken too. */
bool cli_parse_milliseconds(const char *option, const char *text, uint64_t min,
                            uint64_t *nanoseconds);
bool cli_parse_choice(const char *option, const char *text, const char *const *choices,
                      size_t count, int *choice);

/*
 * Catches SIGINT, SIGTERM, SIGHUP and SIGQUIT, and survives SIGPIPE and SIGXFSZ so that writes
 * fail instead. Call it after target_open, so that the command keeps the dispositions we were
 * given. A signal that another process sent is passed on to `command_pid`; the terminal's reach it
 * anyway.
 */
void cli_catch_signals(int32_t command_pid);

/*
 * For a writer whose reader has stalled. It waits for ever, until one of the four signals arrives
 * or monotonic_ns reaches `deadline`. From then on it gives up after two seconds without progress.
 */
struct progress *cli_patience(uint64_t deadline);

/* How many of the four have arrived. */
unsigned cli_signal_count(void);

#endif

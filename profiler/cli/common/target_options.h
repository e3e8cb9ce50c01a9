/* Choosing a target and seeing it out, shared by stat, record and top. */
#ifndef PMC_CLI_TARGET_OPTIONS_H
#define PMC_CLI_TARGET_OPTIONS_H

#include "profiler/cli/common/cli.h"
#include "profiler/target/target.h"

/* Above the numbers that commands give their own long options. */
enum {
    OPTION_DELAY = 0x1000,
    OPTION_DURATION,
    OPTION_NAME,
    OPTION_SUBPROCESSES,
};

/* For cli_next_target_option. Start the letters with '+', so that the command keeps its own
 * options. */
#define TARGET_LETTERS "p:t:u:G:aC:"

// clang-format off
#define TARGET_LONG_OPTIONS                                   \
    {"pid", required_argument, NULL, 'p'},                    \
    {"tid", required_argument, NULL, 't'},                    \
    {"name", required_argument, NULL, OPTION_NAME},           \
    {"uid", required_argument, NULL, 'u'},                    \
    {"cgroup", required_argument, NULL, 'G'},                 \
    {"subprocesses", no_argument, NULL, OPTION_SUBPROCESSES}, \
    {"all-cpus", no_argument, NULL, 'a'},                     \
    {"cpu", required_argument, NULL, 'C'},                    \
    {"delay", required_argument, NULL, OPTION_DELAY},         \
    {"duration", required_argument, NULL, OPTION_DURATION}
// clang-format on

#define TARGET_HELP                                                                  \
    "  -p, --pid PID[,PID]     running processes, with every thread\n"               \
    "  -t, --tid TID[,TID]     running threads, and no others\n"                     \
    "      --name NAME         running processes of this name; may repeat\n"         \
    "  -u, --uid USER          this user's running processes\n"                      \
    "      --subprocesses      with those options: their running descendants too\n"  \
    "  -G, --cgroup CGROUP     a cgroup, a systemd unit or a container's id\n"       \
    "  -a, --all-cpus          the whole system\n"                                   \
    "  -C, --cpu CPUS          the whole system, but only these CPUs, as in 0,2-3\n" \
    "      --delay SEC         wait this long before measuring\n"                    \
    "      --duration SEC      stop after this long; a launched command gets SIGTERM\n"

/*
 * As cli_next_option, but numbers that follow -p or -t are further ids, as in -p $(pidof x).
 * `*option` holds the previous option, or 0 at first. Returns false after the last.
 */
bool cli_next_target_option(const struct command *command, int argc, char **argv,
                            const char *letters, const struct option *options, int *option);

/*
 * For the default case of a command's option switch, with a zeroed spec at first. Returns false
 * for OPTION_BAD and for a bad value, both already reported.
 */
bool cli_target_option(int option, const char *value, struct target_spec *spec);

/*
 * After the last option: takes argv[optind...] as the command, and reports a missing or
 * contradictory target. Release the spec with target_spec_free in any case.
 */
bool cli_target_finish(const struct command *command, int argc, char **argv,
                       struct target_spec *spec);

/*
 * Opens the target, and sets this process up for measuring it: signals, as cli_catch_signals does,
 * and the limit on descriptors. A launched command starts with neither change.
 */
int cli_open_target(const struct target_spec *spec, struct target **target, struct error *error);

/*
 * Once measuring is over, waits for the command and returns its status. That is no reason to end
 * it, unless --duration is over or another signal arrives. `activity`, if given, is for the note
 * that says so.
 */
int cli_await_command(struct target *target, const char *activity);

#endif

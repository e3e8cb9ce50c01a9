/* The options of `record` for leaving it running. */
#ifndef PMC_CLI_CONTINUOUS_OPTIONS_H
#define PMC_CLI_CONTINUOUS_OPTIONS_H

#include "profiler/cli/common/cli.h"
#include "profiler/continuous/series.h"

/* Zero means not given. Times are in nanoseconds. */
struct continuous_options {
    bool rotates;
    uint64_t interval, size;
    struct series_limits limits;
    uint64_t last;
    bool starts_paused; /* the target spec gets it too */
    const char *control;
};

enum {
    OPTION_SWITCH_OUTPUT = 0x1100,
    OPTION_SWITCH_MAX_FILES,
    OPTION_SWITCH_MAX_SIZE,
    OPTION_LAST,
    OPTION_PAUSED,
    OPTION_CONTROL,
};

// clang-format off
#define CONTINUOUS_LONG_OPTIONS                                             \
    {"switch-output", required_argument, NULL, OPTION_SWITCH_OUTPUT},       \
    {"switch-max-files", required_argument, NULL, OPTION_SWITCH_MAX_FILES}, \
    {"switch-max-size", required_argument, NULL, OPTION_SWITCH_MAX_SIZE},   \
    {"last", required_argument, NULL, OPTION_LAST},                         \
    {"paused", no_argument, NULL, OPTION_PAUSED},                           \
    {"control", required_argument, NULL, OPTION_CONTROL}
// clang-format on

#define CONTINUOUS_HELP                                                                         \
    "      --switch-output WHEN    begin a new FILE.TIMESTAMP after a time (5m), at a size "    \
    "(10M),\n"                                                                                  \
    "                              or only at SIGUSR2 (signal)\n"                               \
    "      --switch-max-files N    keep only the newest N of those files\n"                     \
    "      --switch-max-size SIZE  keep only the newest that fit in SIZE, such as 500M\n"       \
    "      --last TIME         keep only the latest TIME; write it at SIGUSR2 and at the end\n" \
    "      --paused            start with sampling off; SIGUSR1 switches it on and off\n"       \
    "      --control FIFOS     fifo:CTL[,ACK] takes enable, disable, snapshot, mark TEXT, stop\n"

static inline bool is_continuous_option(int option)
{
    return option >= OPTION_SWITCH_OUTPUT && option <= OPTION_CONTROL;
}

/* Both report bad usage themselves. `report` is the value of --report, or NULL. */
bool continuous_options_take(int option, const char *value, struct continuous_options *options);
bool continuous_options_check(const struct continuous_options *options, const char *report);

#endif

#ifndef PMC_CLI_STAT_OPTIONS_H
#define PMC_CLI_STAT_OPTIONS_H

#include "profiler/cli/common/target_options.h"
#include "profiler/count/counting.h"

struct stat_options {
    struct target_spec target;
    struct event_list events;
    struct counting_split split;
    uint64_t interval; /* nanoseconds, or 0 */
    uint64_t runs;
    const char *output; /* NULL for standard error */
    bool json;
    const char *separator; /* of -x; NULL without it */
    unsigned detail;       /* how often -d was given */
};

extern const char stat_help[];

/* Reports a mistake itself. The caller frees the target and the events in any case. */
bool stat_options_parse(const struct command *command, int argc, char **argv,
                        struct stat_options *options);

#endif

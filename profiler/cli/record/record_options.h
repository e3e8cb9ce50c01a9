/* The command line of `record`. */
#ifndef PMC_CLI_RECORD_OPTIONS_H
#define PMC_CLI_RECORD_OPTIONS_H

#include "profiler/capture/capture.h"
#include "profiler/cli/push/push_options.h"
#include "profiler/cli/record/continuous_options.h"

struct record_options {
    struct capture_options capture;
    struct target_spec target;
    struct continuous_options continuous;
    struct push_options push;
    const char *output;
    const char *report; /* or NULL */
    bool skip_lines;
    VEC(const char *) event_lists; /* what `capture` points to */
    VEC(const char *) debug_dirs;
    char *command_with_jit;
};

#define SAMPLER_HELP \
    "      --sampler KIND      perf, timer, or auto: timers where perf events are denied\n"

extern const char record_help[];

/* Reports bad usage itself. Free the options in any case. */
bool record_options_parse(const struct command *command, int argc, char **argv,
                          struct record_options *options);
void record_options_free(struct record_options *options);

/* The steps of record_options_parse, for `top`, which has -e, -F, --call-graph and a target too. */
enum {
    OPTION_SAMPLER = 256,
    OPTION_NO_PYTHON,
    OPTION_CALL_GRAPH,
};
bool record_options_take(int option, const char *value, struct record_options *options);
bool record_options_finish(const struct command *command, int argc, char **argv,
                           struct record_options *options);

#endif

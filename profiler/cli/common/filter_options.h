/* The options that narrow a profile, for report, diff and annotate. */
#ifndef PMC_CLI_FILTER_OPTIONS_H
#define PMC_CLI_FILTER_OPTIONS_H

#include "profiler/cli/common/cli.h"
#include "profiler/model/filter.h"

struct filters {
    struct sample_filter samples;
    struct stack_filter stacks;
};

enum {
    OPTION_FOCUS = 0x340,
    OPTION_IGNORE,
    OPTION_COMM,
    OPTION_ONLY_PID,
    OPTION_ONLY_TID,
    OPTION_ONLY_CPU,
    OPTION_TIME,
};

/* clang-format off */
#define FILTER_LONG_OPTIONS                             \
    {"focus", required_argument, NULL, OPTION_FOCUS},   \
    {"ignore", required_argument, NULL, OPTION_IGNORE}, \
    {"comm", required_argument, NULL, OPTION_COMM},     \
    {"pid", required_argument, NULL, OPTION_ONLY_PID},  \
    {"tid", required_argument, NULL, OPTION_ONLY_TID},  \
    {"cpu", required_argument, NULL, OPTION_ONLY_CPU},  \
    {"time", required_argument, NULL, OPTION_TIME}
/* clang-format on */

#define FILTER_OPTIONS_HELP                                                          \
    "  --focus REGEX         keep only stacks with a function that matches\n"        \
    "  --ignore REGEX        drop stacks with a function that matches\n"             \
    "  --comm NAME           keep only threads of this name; may repeat\n"           \
    "  --pid N[,N]           keep only these processes\n"                            \
    "  --tid N[,N]           keep only these threads\n"                              \
    "  --cpu CPUS            keep only samples taken on these CPUs, such as 0,2-3\n" \
    "  --time FROM,TO        keep only these seconds from the start; either may be empty\n"

static inline bool is_filter_option(int option)
{
    return option >= OPTION_FOCUS && option <= OPTION_TIME;
}

/* Borrows the value. Reports a bad one itself, and returns false. */
bool filters_take_option(struct filters *filters, int option, const char *value);
void filters_free(struct filters *filters);

#endif

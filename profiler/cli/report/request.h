/* What the commands that read recordings share: their options, and loading a view by them. */
#ifndef PMC_CLI_REQUEST_H
#define PMC_CLI_REQUEST_H

#include "profiler/cli/common/reporting.h"
#include "profiler/cli/report/time_range.h"

/* A zeroed one shows all of the default recording. It borrows its strings. */
struct request {
    struct inputs inputs;
    struct sample_filter samples;
    struct time_option time_range; /* which completes `samples` for each load */
    struct stack_filter stacks;
    struct view_options view;
    const char *out;
    uint64_t limit;
};

enum {
    OPTION_FOCUS = 0x340,
    OPTION_IGNORE,
    OPTION_COMM,
    OPTION_NOT_COMM,
    OPTION_ONLY_PID,
    OPTION_ONLY_TID,
    OPTION_ONLY_CPU,
    OPTION_TIME,
    OPTION_NO_INLINE,
    OPTION_HIDE,
    OPTION_OWN_CODE,
};

/* clang-format off */
#define FILTER_LONG_OPTIONS                             \
    {"focus", required_argument, NULL, OPTION_FOCUS},   \
    {"ignore", required_argument, NULL, OPTION_IGNORE}, \
    {"comm", required_argument, NULL, OPTION_COMM},     \
    {"not-comm", required_argument, NULL, OPTION_NOT_COMM}, \
    {"pid", required_argument, NULL, OPTION_ONLY_PID},  \
    {"tid", required_argument, NULL, OPTION_ONLY_TID},  \
    {"cpu", required_argument, NULL, OPTION_ONLY_CPU},  \
    {"time", required_argument, NULL, OPTION_TIME}

#define HIDING_LONG_OPTIONS                         \
    {"hide", required_argument, NULL, OPTION_HIDE}, \
    {"own-code", no_argument, NULL, OPTION_OWN_CODE}
/* clang-format on */

#define FILTER_OPTIONS_HELP                                                                     \
    "  --focus REGEX         keep only stacks with a function that matches\n"                   \
    "  --ignore REGEX        drop stacks with a function that matches\n"                        \
    "  --comm NAME           keep only threads of this name, or like 'worker-*'; may repeat\n"  \
    "  --not-comm NAME       drop such threads; may repeat\n"                                   \
    "  --pid N[,N]           keep only these processes\n"                                       \
    "  --tid N[,N]           keep only these threads\n"                                         \
    "  --cpu CPUS            keep only samples taken on these CPUs, such as 0,2-3\n"            \
    "  --time FROM,TO        keep only this span; each end is seconds from the start, a time\n" \
    "                        of day as logs write it, a mark, or empty\n"

#define HIDING_OPTIONS_HELP                                                  \
    "  --hide REGEX          charge functions that match to their callers\n" \
    "  --own-code            likewise the kernel, system libraries and interpreters\n"

/* Takes -i, -o, -e, -n, --no-inline, a filter or a search option. Reports a bad value itself. */
bool request_take_option(struct request *request, int option, const char *value);
void request_free(struct request *request);

struct loaded {
    struct catalog *catalog;
    struct profile *profile;
    struct view *view;
};

/* Reads the inputs into one view. It reports a failure itself. Free `loaded` either way. */
bool request_load(struct request *request, struct profile_options kept, struct loaded *loaded);
void loaded_free(struct loaded *loaded);

/* Says that the recording has events besides the one shown, if it has. */
void name_other_events(const struct view *view);

#endif

/* Narrowing a profile by the functions on a stack. */
#ifndef PMC_ANALYSIS_STACK_FILTER_H
#define PMC_ANALYSIS_STACK_FILTER_H

#include "profiler/model/filter.h"

struct stack_pattern {
    const char *source; /* borrowed; NULL when not given */
    regex_t regex;
};

/* Keeps the stacks with a function that `focus` matches and none that `ignore` does. */
struct stack_filter {
    struct stack_pattern focus;
    struct stack_pattern ignore;

    /* These two drop no stack, only frames: see hidden_frames.h. */
    struct stack_pattern hide;
    bool own_code;
};

/* Compiles a POSIX extended regular expression. `option` is for the message. */
int stack_pattern_compile(struct stack_pattern *pattern, const char *option, const char *source,
                          struct error *error);

/* A name copied from a report, such as "f(char*)", finds itself whatever it means as a pattern. */
bool stack_pattern_matches(const struct stack_pattern *pattern, const char *name);

/* A pattern matches a marker only if it contains its whole word: "lock" misses [blocked]. */
bool stack_pattern_names(const struct stack_pattern *pattern, const char *marker);

/* Whether it can drop a stack. `filter` may be NULL. */
bool stack_filter_is_set(const struct stack_filter *filter);
void stack_filter_free(struct stack_filter *filter);

/* A stack filter's verdict on each stack of a catalog whose names are final. */
struct stack_verdicts {
    uint8_t required;
    uint8_t *matches; /* by stack; NULL when all pass */
    uint8_t truncated, blocked, preempted;
};

/* `filter` may be NULL. Returns 0 or -ENOMEM. */
int stack_verdicts_init(struct stack_verdicts *verdicts, const struct stack_filter *filter,
                        const struct catalog *catalog, bool with_inlines);
bool stack_verdicts_pass(const struct stack_verdicts *verdicts, const struct catalog *catalog,
                         const struct sample *sample);
bool stack_verdicts_ignore_any(const struct stack_verdicts *verdicts,
                               const struct catalog *catalog);
void stack_verdicts_free(struct stack_verdicts *verdicts);

#endif

/* Narrowing a profile: by what a sample carries, and by the functions on its stack. */
#ifndef PMC_MODEL_FILTER_H
#define PMC_MODEL_FILTER_H

#include <regex.h>

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

typedef VEC(int32_t) number_list;

/* A sample passes when it meets one entry of each list that has any. A zeroed one passes all. */
struct sample_filter {
    VEC(const char *) thread_names; /* borrowed */
    number_list pids;
    number_list tids;
    number_list cpus;
    uint64_t from; /* nanoseconds */
    uint64_t to;   /* exclusive; 0 for the end */
};

/* The last nanosecond that a sample covers: a wait starts at its time, and lasts its period. */
uint64_t sample_last_time(const struct catalog *catalog, const struct sample *sample);

/* Where the samples lay before any filter, to show the user what there is. */
struct sample_extent {
    uint64_t samples;
    uint64_t first_time, last_time;
    int32_t lowest_cpu, highest_cpu;
};

bool sample_filter_is_set(const struct sample_filter *filter);

/* Whether the sample passes. A wait that lies partly inside the time range is cut to that part. */
bool sample_filter_apply(const struct sample_filter *filter, const struct catalog *catalog,
                         struct sample *sample);
void sample_filter_free(struct sample_filter *filter);

void sample_extent_add(struct sample_extent *extent, const struct catalog *catalog,
                       const struct sample *sample);

/* Says which part of a filter that passed nothing is to blame, and what there is. -ENOENT. */
int sample_filter_explain(const struct sample_filter *filter, const struct catalog *catalog,
                          const struct sample_extent *extent, struct error *error);

struct stack_pattern {
    const char *source; /* borrowed; NULL when not given */
    regex_t regex;
};

/* Keeps the stacks with a function that `focus` matches and none that `ignore` does. */
struct stack_filter {
    struct stack_pattern focus;
    struct stack_pattern ignore;
};

/* Compiles a POSIX extended regular expression. `option` is for the message. */
int stack_pattern_compile(struct stack_pattern *pattern, const char *option, const char *source,
                          struct error *error);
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

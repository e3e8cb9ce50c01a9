/* Narrowing a profile by what a sample carries: its thread, CPU and time. */
#ifndef PMC_MODEL_FILTER_H
#define PMC_MODEL_FILTER_H

#include <regex.h>

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

/* A thread's name, a shell pattern, or a regular expression. */
struct name_pattern {
    const char *source; /* borrowed */
    regex_t *regex;     /* owned; NULL unless it is one */
};

typedef VEC(struct name_pattern) name_patterns;

/* `option` is for the message. */
int name_patterns_add(name_patterns *patterns, const char *option, const char *source,
                      struct error *error);

/* Compiles a POSIX extended regular expression. `option` is for the message. */
int compile_regex(regex_t *regex, const char *option, const char *source, struct error *error);

/* A sample passes when it meets one entry of each list that has any. A zeroed one passes all. */
struct sample_filter {
    name_patterns thread_names;
    name_patterns excluded_names; /* and no entry of this one */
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

/* Whether it names threads to keep, as opposed to only some to drop. */
bool sample_filter_selects_threads(const struct sample_filter *filter);

/* A sample must pass both. The first is slow, so that its answer is worth keeping. */
bool sample_filter_passes_thread(const struct sample_filter *filter, const struct catalog *catalog,
                                 const struct thread_info *thread);

/* Tests the CPU and the time. A wait that lies partly inside the range is cut to that part. */
bool sample_filter_apply(const struct sample_filter *filter, const struct catalog *catalog,
                         struct sample *sample);
void sample_filter_free(struct sample_filter *filter);

void sample_extent_add(struct sample_extent *extent, const struct catalog *catalog,
                       const struct sample *sample);

/* Says which part of a filter that passed nothing is to blame, and what there is. -ENOENT. */
int sample_filter_explain(const struct sample_filter *filter, const struct catalog *catalog,
                          const struct sample_extent *extent, struct error *error);

#endif

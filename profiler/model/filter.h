/* Narrowing a profile by what a sample carries: its thread, CPU and time. */
#ifndef PMC_MODEL_FILTER_H
#define PMC_MODEL_FILTER_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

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

#endif

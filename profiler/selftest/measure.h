/* Measures the known workloads through the same code that stat and record use. */
#ifndef PMC_SELFTEST_MEASURE_H
#define PMC_SELFTEST_MEASURE_H

#include "profiler/count/count.h"

#define MEASURED_EVENTS_MAX 16

struct measured_count {
    struct verdict verdict;
    struct reading reading;
};

/* Counts the events, at most MEASURED_EVENTS_MAX, while the calling thread runs `work`. */
int measure_counts(const char *events, void (*work)(const void *context), const void *context,
                   struct measured_count *counts, struct error *error);

/* The weights of one event's samples, scaled as a report would. */
struct measured_split {
    uint64_t samples;
    double total;
    double heavy, light; /* with the right callers */
};

/* Records a child process that runs workload_split on the calling thread's CPUs. */
int measure_split(const char *events, uint32_t rounds, struct measured_split *splits,
                  struct error *error);

#endif

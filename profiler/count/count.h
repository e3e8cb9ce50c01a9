/* What a counter's reading means: its value, its status, and the reason for anything unusual. */
#ifndef PMC_COUNT_COUNT_H
#define PMC_COUNT_COUNT_H

#include "internal/ratio.h"
#include "pmcprof.h"
#include "profiler/perf/counters.h"

#define THREAD_NAME_SIZE 16

/* One event in one place, over some span of time. */
struct count {
    uint32_t event;
    int cpu;     /* -1 for all */
    int32_t tid; /* -1 for all */
    char thread_name[THREAD_NAME_SIZE];
    bool has_counter; /* false on a CPU that the event's PMU does not cover */
    struct reading reading;
};

struct counts {
    VEC(struct count) rows;
};

struct verdict {
    enum pmc_status status;
    bool has_value;
    uint64_t value;      /* scaled up where the counter had to take turns */
    struct error reason; /* "" only for a plain count above 0 */
};

/* What a verdict depends on besides the reading. */
struct circumstances {
    const struct event_list *events;
    const struct scope *scope;
    bool was_started;
};

void count_judge(const struct count *count, const struct circumstances *circumstances,
                 struct verdict *verdict);

/*
 * Finds the ratio in which an event is the numerator. The denominator is an event of the list that
 * covers the same modes and PMUs, from the same group if possible.
 */
bool count_find_ratio(const struct event_list *list, size_t event, struct ratio *ratio);

const char *status_name(enum pmc_status status);

/* value x enabled / running, without overflow; `running` is above 0. */
uint64_t reading_estimate(const struct reading *reading);

void reading_add(struct reading *sum, const struct reading *more);

/* Stops at 0. */
void reading_subtract(struct reading *reading, const struct reading *earlier);

#endif

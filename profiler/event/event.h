/* Events by name, and what the kernel must be asked for each. */
#ifndef PMC_EVENT_EVENT_H
#define PMC_EVENT_EVENT_H

#include "internal/spelling.h"
#include "notice/notices.h"
#include "os/pmu.h"

/* An event as encoded for one PMU. Hybrid machines and repeated uncore PMUs need several. */
struct event_part {
    struct perf_event_attr attr;
    const struct pmu *pmu; /* set when it counts on that PMU's CPUs only */
    bool needs_cpu;        /* it or its group needs a counter on each CPU, to reach the right PMU */
    bool is_standby;       /* it stands in for another part, and is off until then */
};

struct event {
    char *name;          /* as typed */
    char plain_name[32]; /* without modifiers, and the usual one of several aliases */
    char unit[32];
    double scale; /* turns a count into `unit`; 0 when the count is in that unit already */
    VEC(struct event_part) parts;
    unsigned group;             /* shared by the members of a group; 0 outside any */
    uint64_t period, frequency; /* from its own period= or freq=, or 0 */
    bool is_rare;               /* worth sampling at every occurrence */
    bool most_precise;          /* it has the P modifier */
    bool reads_group;           /* its group has the S modifier */
    bool modes_chosen;          /* it has a u, k or h modifier */
    bool kernel_only;           /* it never happens in user mode */
    bool partial;               /* some online CPUs do not count it */
    bool always_on;             /* runs from the start, whenever the others are enabled */
    bool not_inherited;         /* the caller opens it on each new thread */
    int problem;                /* a negative errno when it cannot be counted here, else 0 */
    struct error reason;        /* the problem, or else a caveat on its count, or "" */
};

/* A zeroed one is empty. */
struct event_list {
    VEC(struct event) events;
    struct pmus pmus;
    struct notices notices; /* warnings about names, and fallbacks */
    unsigned group_count;
    bool has_pmus;
};

/*
 * Appends the events of "cycles:u,{a,b},cpu/event=1/". Bad syntax and unknown names fail.
 * A known event that this machine lacks does not: it gets a `problem`, here or when it is tried.
 */
int event_list_parse(struct event_list *list, const char *text, struct error *error);

/* Fills `pmus`, once. Returns 0 or -ENOMEM. */
int event_list_load_pmus(struct event_list *list);

/* Appends an event that has no name of the user's. NULL when memory runs out. */
struct event *event_list_add(struct event_list *list, const char *name,
                             const struct perf_event_attr *attr);

/* Drops the events, and keeps what it knows of the machine. */
void event_list_clear(struct event_list *list);

void event_list_free(struct event_list *list);
void event_free(struct event *event);

/* For the sources of names (see lookup.h). These return 0 or -ENOMEM; `pmu` may be NULL for "any".
 */
int event_add_part(const struct event_list *list, struct event *event, const struct pmu *pmu,
                   const struct perf_event_attr *attr);

/* A generic hardware or cache event, or a raw code, on one core PMU or with NULL on each. */
int event_add_core_parts(const struct event_list *list, struct event *event, const struct pmu *pmu,
                         uint32_t type, uint64_t config);

/* The CPUs on which the event counts, if it is `partial`. */
void event_cpus(const struct event *event, struct cpus *cpus);

#define event_refuse(event, errnum, ...) \
    ((event)->problem = error_set(&(event)->reason, errnum, __VA_ARGS__))

static inline bool attr_is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
    return attr_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           attr_is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool attr_is_for_cores(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
           attr->type == PERF_TYPE_RAW;
}

/* On a hybrid machine, the top half of `config` may name a PMU. */
static inline bool attr_is_hardware(const struct perf_event_attr *attr, uint32_t config)
{
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == config;
}

/* It needs one of a PMU's few counters, and so may have to take turns. */
static inline bool event_takes_counter(const struct event *event)
{
    uint32_t type = event->parts.count ? event->parts.items[0].attr.type : PERF_TYPE_SOFTWARE;

    return type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT;
}

/* Standby parts come last. */
static inline bool event_has_standby(const struct event *event)
{
    return event->parts.count && event->parts.items[event->parts.count - 1].is_standby;
}

/* It counts nothing, and anyone who may use perf_event_open at all may open it. */
static inline struct perf_event_attr attr_dummy(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

#endif

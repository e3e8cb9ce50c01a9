/* Counts events on a scope, and folds the many counters into one count for each event and place. */
#ifndef PMC_COUNT_COUNTING_H
#define PMC_COUNT_COUNTING_H

#include "profiler/count/count.h"

struct thread_chase;
struct thread_exits;

struct counting_split {
    bool per_cpu, per_thread;
};

struct counting {
    struct event_list events;
    struct counting_split split;
    size_t asked_count; /* the events after these are for its own use */
    struct scope scope;
    struct counters counters;
    struct thread_exits *exits;
    struct thread_chase *chase;
    VEC(struct count) names; /* each thread's, from when its counters were opened */
    uint64_t next_refresh;
    bool is_settled, was_started, is_running;
};

/* Takes over the events, and leaves `events` empty. Release the result with counting_free. */
struct counting counting_of(struct event_list *events, struct counting_split split);

/*
 * An event that cannot be counted gets a problem, and costs the others nothing. If the scope is at
 * fault this fails, and every event has that problem. It may be opened again after counting_close.
 */
int counting_open(struct counting *counting, const struct scope *scope, struct error *error);

/* For a target that cannot be had: gives every event that problem. */
void counting_refuse(struct counting *counting, int problem, const struct error *cause);

bool counting_has_counters(const struct counting *counting);

/* Starting does nothing where exec enables the counters. */
int counting_start(struct counting *counting, struct error *error);
int counting_stop(struct counting *counting, struct error *error);

/* Nanoseconds within which counting_collect wants to be called again. */
uint64_t counting_collect(struct counting *counting);

/*
 * Replaces `counts` with the totals since the open, ordered by event, then thread, then CPU. Every
 * event has rows for the same threads and CPUs.
 */
int counting_read(struct counting *counting, struct counts *counts, struct error *error);

/* For a row, or a sum or difference of rows. It may correct the row's `enabled`. */
void counting_judge(const struct counting *counting, struct count *count, struct verdict *verdict);

void counting_close(struct counting *counting);
void counting_free(struct counting *counting);

#endif

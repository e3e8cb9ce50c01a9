/*
 * Attaching to a process follows the children that it starts, but not those that it has already.
 * This finds out whether those did the work, as a server's do, and whether processes that --name
 * or -u would have matched began later.
 */
#ifndef PMC_CAPTURE_LEFT_OUT_H
#define PMC_CAPTURE_LEFT_OUT_H

#include "notice/notices.h"
#include "profiler/perf/counters.h"

struct left_out_child {
    int32_t pid;
    uint64_t cpu_at_start, cpu_latest;
};

/* A zeroed one is empty. */
struct left_out {
    VEC(struct left_out_child) children;
    const struct scope *scope;
};

/* Borrows the scope. Returns 0 or -ENOMEM. */
int left_out_find(struct left_out *left_out, const struct scope *scope);

/* Reads their CPU times, which are gone once they exit. */
void left_out_update(struct left_out *left_out);

/*
 * Adds a notice if they were busy during the last `duration` nanoseconds, and starts counting anew.
 * Returns 0 or -ENOMEM.
 */
int left_out_report(struct left_out *left_out, uint64_t duration, struct notices *notices);

void left_out_free(struct left_out *left_out);

#endif

/* Covers every thread of running processes exactly once, without stopping them. */
#ifndef PMC_PERF_ATTACH_H
#define PMC_PERF_ATTACH_H

#include <stddef.h>

#include "notice/notices.h"
#include "os/process_query.h"

struct attacher {
    /* Opens inherited counters on a thread, all or none. -ESRCH means that it has exited. */
    int (*open)(void *context, int32_t tid, struct error *error);
    void (*close)(void *context, int32_t tid);
    void *context;
};

/* `query`, if not NULL, finds further processes, such as those that are forked meanwhile. */
int attach_processes(const struct attacher *attacher, const int32_t *pids, size_t count,
                     const struct process_query *query, struct notices *notices,
                     struct error *error);

#endif

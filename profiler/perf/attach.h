/* Covers every thread of running processes exactly once, without stopping them. */
#ifndef PMC_PERF_ATTACH_H
#define PMC_PERF_ATTACH_H

#include <stddef.h>

#include "notice/notices.h"

/* An implementation embeds this as its first member. */
struct attacher {
    /* Opens inherited counters on a thread, all or none. -ESRCH means that it has exited. */
    int (*open)(struct attacher *self, int32_t tid, struct error *error);
    void (*close)(struct attacher *self, int32_t tid);
};

int attach_processes(struct attacher *attacher, const int32_t *pids, size_t count,
                     struct notices *notices, struct error *error);

#endif

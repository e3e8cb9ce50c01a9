/* Reads running tasks from /proc, as the records that the kernel would have written for them. */
#ifndef PMC_SOURCE_PROC_PROC_SCAN_H
#define PMC_SOURCE_PROC_PROC_SCAN_H

#include "profiler/target/target.h"
#include "ringbuf/record.h"

struct proc_scan {
    int (*handle)(void *context, const struct record *record, struct error *error);
    void *context;
    size_t unreadable; /* processes whose mappings we had no right to read */
};

/* A task that is gone is no error. Each returns 0 or the handler's failure. */
int proc_scan_name(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error);
int proc_scan_mappings(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error);

/* The names and mappings of everything that the target attaches to. */
int proc_scan_target(struct proc_scan *scan, const struct target *target, struct error *error);

#endif

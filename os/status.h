/* /proc/TID/status, which every thread has, whether or not /proc lists it. */
#ifndef PMC_OS_STATUS_H
#define PMC_OS_STATUS_H

#include <stdint.h>

#define TASK_SELF 0

/* A field that the kernel does not show is 0. */
struct task_status {
    char state;        /* the letter that ps shows */
    int32_t pid;       /* of the thread's process */
    int32_t inner_pid; /* the same, as the process itself sees it in its pid namespace */
    int32_t inner_tid;
    int32_t tracer;
    uint32_t threads;
    uint32_t effective_user, effective_group, filesystem_user;
    uint64_t context_switches;
    uint64_t capabilities;                    /* the effective ones, a bit for each */
    uint64_t ignored_signals, caught_signals; /* bit 0 is signal 1 */
    int seccomp_mode;
    int seccomp_filters;
};

/* Returns 0, or a negative errno with everything zeroed. */
int task_status_read(int32_t tid, struct task_status *status);

#endif

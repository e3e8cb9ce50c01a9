#include "profiler/capture/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct sched_attr, which only the newest C libraries declare. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/*
 * From Linux 6.12, anyone may ask for a shorter time slice, or with 0 for the usual one. That gives
 * no more CPU time, but an earlier turn. Older kernels ignore it.
 */
static bool set_slice(uint64_t slice)
{
    struct scheduling scheduling = {0};

    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) ||
        scheduling.policy != SCHED_OTHER)
        return false;
    scheduling.runtime = slice;
    return syscall(SYS_sched_setattr, 0, &scheduling, 0) == 0;
}

void priority_raise(struct priority *priority)
{
    priority->usual_nice = getpriority(PRIO_PROCESS, 0);
    priority->is_raised = setpriority(PRIO_PROCESS, 0, PRIO_MIN) == 0;
    priority->has_short_slice = !priority->is_raised && set_slice(SHORT_SLICE);
}

void priority_restore(struct priority *priority)
{
    if (priority->is_raised)
        setpriority(PRIO_PROCESS, 0, priority->usual_nice);
    if (priority->has_short_slice)
        set_slice(0);
    *priority = (struct priority){0};
}

#include "profiler/source/timer/signal_mask.h"

#include <signal.h>
#include <sys/ptrace.h>

bool signal_mask_read(const struct tracee *tracee, uint64_t *mask)
{
    return ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(*mask), mask) == 0;
}

bool signal_mask_write(const struct tracee *tracee, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0;
}

void signal_choose(struct traced_process *process, uint64_t caught)
{
    if (caught & SIGNAL_BIT(SIGURG))
        process->signal = SIGCHLD;
}

void signal_mask_unblock(struct tracees *tracees, struct tracee *tracee)
{
    struct thread_stat stat;
    uint64_t mask;

    if (tracees->is_leaving || tracee->timer_signal != SIGURG || !signal_mask_read(tracee, &mask) ||
        !(mask & SIGNAL_BIT(SIGURG)) || thread_stat_read(tracee_thread(tracee), &stat))
        return;
    signal_choose(tracee->process, stat.caught);
    if (tracee->process->threads == 1 && !((mask | stat.caught) & SIGNAL_BIT(SIGCHLD)))
        tracee->process->signal = SIGCHLD;
    if (tracee->process->signal != SIGURG)
        return;
    tracee->unblocked_set = mask & ~SIGNAL_BIT(SIGURG);
    tracee->is_unblocked = signal_mask_write(tracee, tracee->unblocked_set);
}

void signal_mask_restore(struct tracee *tracee)
{
    uint64_t mask;

    if (tracee->is_unblocked && signal_mask_read(tracee, &mask) && mask == tracee->unblocked_set)
        signal_mask_write(tracee, mask | SIGNAL_BIT(SIGURG));
    tracee->is_unblocked = false;
}

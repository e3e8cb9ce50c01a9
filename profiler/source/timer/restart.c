#include "profiler/source/timer/restart.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "internal/clock.h"
#include "os/status.h"
#include "profiler/source/timer/signal_mask.h"

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

#ifndef SYS_epoll_wait
#define SYS_epoll_wait SYS_epoll_pwait
#endif

static bool is_among(long number, const long *numbers, size_t count)
{
    while (count--)
        if (numbers[count] == number)
            return true;
    return false;
}

/* Calls whose EINTR says that nothing was done, so that they can simply be made again. */
static bool may_be_repeated(long number)
{
    static const long numbers[] = {
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        SYS_read,
        SYS_readv,
        SYS_write,
        SYS_writev,
        SYS_accept,
        SYS_accept4,
        SYS_connect,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
#ifdef SYS_epoll_pwait2
        SYS_epoll_pwait2,
        SYS_io_uring_enter,
#endif
#ifdef __arm__
        SYS_recv,
        SYS_send,
#endif
#ifdef SYS_semtimedop_time64
        SYS_semtimedop_time64,
        SYS_rt_sigtimedwait_time64,
        SYS_recvmmsg_time64,
#endif
    };

    return is_among(number, numbers, ARRAY_COUNT(numbers));
}

bool restart_is_possible(const struct tracee *tracee)
{
    static const long partial[] = {SYS_write,    SYS_writev,   SYS_sendto, SYS_sendmsg,
                                   SYS_sendmmsg, SYS_sendfile, SYS_splice, SYS_vmsplice};
    struct thread_call call;

    if (thread_call_read(tracee->tid, &call))
        return true;
    if (call.number == SYS_recvfrom || call.number == SYS_recvmsg)
        return !(call.arguments[call.number == SYS_recvmsg ? 2 : 3] & MSG_WAITALL);
    return !is_among(call.number, partial, ARRAY_COUNT(partial));
}

/*
 * A restarted call waits for its whole timeout again, so a steady flow of ignored signals would
 * keep it from ever timing out. True once that time has passed since the first restart.
 */
static bool has_timed_out(struct tracee *tracee, const struct system_call *call)
{
    int timeout = (int)call->arguments[3];
    uint64_t now = monotonic_ns();

    if ((call->number != SYS_epoll_wait && call->number != SYS_epoll_pwait) || timeout < 0)
        return false;
    if (!tracee->wait_deadline)
        tracee->wait_deadline = now + (uint64_t)timeout * NS_PER_MS;
    if (now < tracee->wait_deadline) {
        tracee->watched_stops = 2; /* its entry and its exit */
        return false;
    }
    tracee->wait_deadline = 0;
    return true;
}

void restart_watch_call(struct tracee *tracee)
{
    struct tracee_registers registers;

    if (!tracee->watched_stops &&
        (registers_read(tracee->tid, &registers) || registers_result(&registers) != -EINTR))
        tracee->wait_deadline = 0;
}

void restart_interrupted_call(struct tracees *tracees, struct tracee *tracee,
                              struct tracee_registers *registers)
{
    struct system_call call = registers_call(registers);
    unsigned long pc = registers_pc(registers);

    if (registers_result(registers) != -EINTR || !may_be_repeated(call.number))
        return;
    if (has_timed_out(tracee, &call))
        registers_set_result(registers, 0);
    else if (!registers_restart_call(tracee->tid, registers))
        tracee_note_effect(tracees, tracee, EFFECT_INTERRUPTED);
    registers_write(tracee->tid, registers);
    tracee->rewound_by = pc - registers_pc(registers);
    tracee->rewound_pc = tracee->rewound_by ? registers_pc(registers) : 0;
}

void restart_unless_handled(struct tracees *tracees, struct tracee *tracee, int signal)
{
    struct tracee_registers registers;
    struct task_status status;

    if (registers_read(tracee->tid, &registers))
        return;

    bool was_rewound = registers_pc(&registers) == tracee->rewound_pc;
    if ((registers_result(&registers) != -EINTR && !was_rewound) ||
        task_status_read(tracee->tid, &status))
        return;

    uint64_t ignored = status.ignored_signals | (IGNORED_BY_DEFAULT & ~status.caught_signals);
    if (ignored & SIGNAL_BIT(signal)) {
        restart_interrupted_call(tracees, tracee, &registers);
        return;
    }
    tracee->wait_deadline = 0;
    if (was_rewound) {
        registers_set_pc(&registers, tracee->rewound_pc + tracee->rewound_by);
        registers_set_result(&registers, -EINTR);
        registers_write(tracee->tid, &registers);
    }
    tracee->rewound_pc = 0;
}

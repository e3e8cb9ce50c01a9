#include "profiler/source/timer/stops.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "internal/clock.h"
#include "os/status.h"
#include "profiler/source/timer/cpu_time.h"
#include "profiler/source/timer/detour.h"
#include "profiler/source/timer/program.h"
#include "profiler/source/timer/restart.h"
#include "profiler/source/timer/signal_mask.h"
#include "profiler/source/timer/timer_sample.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

/*
 * Threads mostly set their signal masks as they start, so they are watched through their first
 * system calls, at two stops each. After that it takes an interrupt to mend a mask, and a thread
 * that reads its signals could get to ours first. A program that may do that is watched for longer.
 */
#define THREAD_START_STOPS 12
#define PROGRAM_START_STOPS 300

static void resume(const struct tracee *tracee, int signal)
{
    bool is_watched =
        tracee->watched_stops || (tracee->detour.step && tracee->detour.step != DETOUR_RETURN);

    ptrace(is_watched ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, 0L, (long)signal);
}

/* For a stop where the kernel delivers signals, with no signal to deliver. */
static void tend_and_resume(struct tracees *tracees, struct tracee *tracee)
{
    if (tracees->is_leaving || tracee->process->signal != SIGURG)
        signal_mask_restore(tracee);
    detour_begin(tracees, tracee);
    resume(tracee, 0);
}

static struct tracee *adopt(struct tracees *tracees, int32_t tid)
{
    struct task_status status;
    struct thread_stat stat;

    if (task_status_read(tid, &status))
        return NULL;

    struct tracee *tracee = tracees_add(tracees, (struct thread){status.pid, tid});
    if (!tracee)
        return NULL;
    thread_stat_read(tracee_thread(tracee), &stat);
    signal_choose(tracee->process, stat.caught);
    tracee->is_new = true;

    struct channel_entry entry = tracee_entry(tracee, RECORD_FORK);
    entry.record.fork.parent_pid = entry.record.fork.parent_tid =
        status.pid == tid ? stat.parent : status.pid;
    channel_push(tracees->channel, &entry);
    if (status.pid != tid)
        tracee->watched_stops = THREAD_START_STOPS;
    return tracee;
}

static void forget(struct tracees *tracees, struct tracee *tracee)
{
    struct channel_entry entry = tracee_entry(tracee, RECORD_EXIT);

    cpu_time_note_bursts(tracees, tracee, &tracees->totals);
    channel_push(tracees->channel, &entry);
    detour_retire_timer(tracee);
    tracees_remove(tracees, tracee);
}

void stops_examine_program(struct tracees *tracees, struct tracee *tracee)
{
    struct program_traits traits = program_examine(tracee->tid);

    if (traits.lost_privileges)
        tracee_note_effect(tracees, tracee, EFFECT_NO_PRIVILEGES);
    if (traits.checks_leaks)
        tracee_note_effect(tracees, tracee, EFFECT_LEAK_CHECKER);
    if (traits.traces)
        tracee_note_effect(tracees, tracee, EFFECT_DEBUGGER);
    tracee->watched_stops = traits.reads_signals ? PROGRAM_START_STOPS : 0;
}

/* The thread that called exec has taken over the first thread's id. Its timers are gone. */
static void handle_exec(struct tracees *tracees, struct tracee *tracee)
{
    struct traced_process *process = tracee->process;
    unsigned long former_tid = (unsigned long)tracee->tid;
    struct thread_stat stat;

    /* In case the id has changed hands, the kernel refuses ptrace until this stop is collected. */
    waitid(P_PID, (id_t)tracee->tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    ptrace(PTRACE_GETEVENTMSG, tracee->tid, 0L, &former_tid);

    struct tracee *caller = tracees_find(tracees, (int32_t)former_tid);
    struct tracee before = caller ? *caller : *tracee;
    if (caller && caller != tracee)
        forget(tracees, caller);
    *tracee = (struct tracee){
        .tid = tracee->tid,
        .process = process,
        .is_new = true,
        .timer = NO_TIMER,
        .is_unblocked = before.is_unblocked,
        .unblocked_set = before.unblocked_set,
        .run_time = before.awaits_exec ? cpu_time_read(tracee) : before.run_time,
    };
    process->signal = SIGURG;
    process->call_site = 0;
    process->stale_timers.count = process->code.count = 0;

    thread_stat_read(tracee_thread(tracee), &stat);
    tracee_note_name(tracees, tracee, stat.name, true);
    stops_examine_program(tracees, tracee);
    /* This stop is inside the call, where no detour can start. */
    tracee_interrupt(tracee);
    ptrace(PTRACE_CONT, tracee->tid, 0L, 0L);
}

static void handle_system_call(struct tracees *tracees, struct tracee *tracee)
{
    if (tracee->detour.step) {
        detour_continue(tracees, tracee);
    } else {
        int signal = tracee->process->signal;

        tracee->watched_stops -= tracee->watched_stops != 0;
        if (tracee->wait_deadline)
            restart_watch_call(tracee);
        signal_mask_unblock(tracees, tracee);
        /* Any stop uses up an interrupt, and this kind is no place for a detour. */
        if (tracee->is_interrupted || tracee->process->signal != signal) {
            tracee->watched_stops = 0;
            tracee_interrupt(tracee);
        }
    }
    resume(tracee, 0);
}

/* Our own interrupt, a new thread's first stop, or the end of a suspension. */
static void handle_trap(struct tracees *tracees, struct tracee *tracee)
{
    struct tracee_registers registers;
    bool was_ours = tracee->is_interrupted && !tracee->is_suspended;

    tracee->is_interrupted = tracee->is_suspended = false;
    if (tracee->detour.step == DETOUR_RETURN) {
        detour_end(tracee);
        /* A new thread has every signal blocked for now, and is about to set its real mask. */
        if (!tracee->is_new || !tracee->watched_stops)
            signal_mask_unblock(tracees, tracee);
        tracee->is_new = false;
    } else if (tracee->detour.step) {
        resume(tracee, 0);
        return;
    } else if (was_ours && registers_read(tracee->tid, &registers) == 0) {
        restart_interrupted_call(tracees, tracee, &registers);
        signal_mask_unblock(tracees, tracee);
    }
    tend_and_resume(tracees, tracee);
}

static void handle_timer(struct tracees *tracees, struct tracee *tracee, const siginfo_t *signal)
{
    static struct timer_sample sample;
    struct tracee_registers registers;

    if (registers_read(tracee->tid, &registers)) {
        resume(tracee, 0);
        return;
    }

    bool is_wanted = tracees->is_enabled && signal->si_timerid == tracee->timer;
    if (is_wanted)
        timer_sample_take(tracees, tracee, &registers, 1 + (uint32_t)signal->si_overrun, &sample);
    restart_interrupted_call(tracees, tracee, &registers);
    tend_and_resume(tracees, tracee);
    tracee->last_sample = monotonic_ns();
    if (is_wanted)
        timer_sample_report(tracees, tracee, &sample);
    tracee->was_blocked = false;
}

static void handle_signal(struct tracees *tracees, struct tracee *tracee, int number)
{
    siginfo_t signal = {0};

    ptrace(PTRACE_GETSIGINFO, tracee->tid, 0L, &signal);
    tracee->is_interrupted = false;
    if (tracee->detour.step) {
        /* A fault is the detour's own doing, and not for the program to see. */
        bool is_fault = number != SIGSTOP && signal.si_code > 0;

        detour_end(tracee);
        tracee->obstacle = is_fault ? GAP_NO_TIMER : tracee->obstacle;
        resume(tracee, is_fault ? 0 : number);
    } else if (signal.si_code == SI_TIMER && signal.si_value.sival_int == TIMER_MARK) {
        handle_timer(tracees, tracee, &signal);
    } else {
        /* The kernel queues a signal again if it is blocked when we let it through. */
        if (number == SIGURG)
            signal_mask_restore(tracee);
        restart_unless_handled(tracees, tracee, number);
        resume(tracee, number);
    }
}

static void handle_stop(struct tracees *tracees, struct tracee *tracee, int status)
{
    int signal = status & 0xff, event = status >> 8;

    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        if (tracee->detour.step)
            detour_end(tracee);
        tracee->is_suspended = true;
        tracee->is_interrupted = false;
        ptrace(PTRACE_LISTEN, tracee->tid, 0L, 0L);
    } else if (event == PTRACE_EVENT_STOP) {
        handle_trap(tracees, tracee);
    } else if (event == PTRACE_EVENT_EXEC) {
        handle_exec(tracees, tracee);
    } else if (event) {
        /* A fork or a clone. The child introduces itself with a stop of its own. */
        tracee->is_interrupted = false;
        resume(tracee, 0);
    } else if (signal == SYSTEM_CALL_STOP) {
        handle_system_call(tracees, tracee);
    } else {
        handle_signal(tracees, tracee, signal);
    }
}

bool stops_handle_next(struct tracees *tracees)
{
    siginfo_t change = {0};

    /*
     * WNOWAIT keeps an exited thread's CPU time readable, and leaves a stopped thread its signal,
     * should we die before we let it go on.
     */
    if (waitid(P_ALL, 0, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) ||
        !change.si_pid)
        return false;

    int32_t tid = change.si_pid;
    struct tracee *tracee = tracees_find(tracees, tid);
    if (change.si_code != CLD_TRAPPED) {
        if (tracee) {
            cpu_time_settle(tracees, tracee, cpu_time_read(tracee), GAP_NONE);
            forget(tracees, tracee);
        }
        waitid(P_PID, (id_t)tid, &change, WEXITED | WNOHANG | __WALL);
    } else if (tracee || (tracee = adopt(tracees, tid))) {
        handle_stop(tracees, tracee, change.si_status);
    } else {
        ptrace(PTRACE_DETACH, tid, 0L, 0L);
    }
    return true;
}

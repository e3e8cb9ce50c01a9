#include "profiler/source/timer/tracer.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/source/timer/cpu_time.h"
#include "profiler/source/timer/detour.h"
#include "profiler/source/timer/restart.h"
#include "profiler/source/timer/signal_mask.h"
#include "profiler/source/timer/stops.h"

#define OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)
#define FOLLOW_CHILDREN (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK)

/* Between two patrols lies this long, plus that many times what one took. */
#define PATROL_INTERVAL (10 * NS_PER_MS)
#define PATROL_PAUSE_FACTOR 50

/* An interrupt can cut a write short, so a thread that keeps blocking the signal is left alone. */
#define MAX_UNBLOCKINGS 4

#define STOPS_BETWEEN_REQUESTS 64
#define LEAVING_PATIENCE NS_PER_SECOND

struct tracer {
    struct tracees tracees;
    int socket;  /* -1 once the recorder has gone */
    int signals; /* a signalfd */
    uint64_t next_patrol;
    uint64_t leaving_since;
};

/* Seizing a thread does not stop it. It gets its timer once a patrol finds that it runs. */
static int seize(struct tracees *tracees, struct thread thread, bool with_children)
{
    struct thread_stat stat;

    if (ptrace(PTRACE_SEIZE, thread.tid, 0L,
               (long)(OPTIONS | (with_children ? FOLLOW_CHILDREN : 0)))) {
        int failure = errno;

        /* The kernel refuses a thread that has exited as it refuses a forbidden one. */
        int found = thread_stat_read(thread, &stat);
        bool has_exited =
            found ? found == -ENOENT || found == -ESRCH : strchr("ZX", stat.state) != NULL;
        return has_exited ? -ESRCH : -failure;
    }

    struct tracee *tracee = tracees_add(tracees, thread);
    if (!tracee)
        return -ENOMEM;
    thread_stat_read(thread, &stat);
    signal_choose(tracee->process, stat.caught);
    tracee->run_time = tracee->seen_time = cpu_time_read(tracee);
    if (stat.state == 'R')
        tracee->seen_time--;
    return 0;
}

/* A thread that cannot be seized after another was has exited, or is ours already by its clone. */
static int seize_process(struct tracees *tracees, int32_t pid)
{
    struct threads threads = {0};
    size_t first = tracees->list.count;
    int result = -ESRCH;

    for (size_t known = SIZE_MAX; known != tracees->list.count && result != -ENOMEM;) {
        known = tracees->list.count;
        if (threads_list(&pid, 1, &threads))
            result = -ENOMEM;
        vec_for_each(thread, &threads.list)
            if (result != -ENOMEM && !tracees_find(tracees, thread->tid))
                result = seize(tracees, *thread, true);
    }
    vec_free(&threads.list);
    if (result == -ENOMEM || tracees->list.count == first)
        return result;
    stops_examine_program(tracees, tracees->list.items[first]);
    tracees->list.items[first]->watched_stops = 0;
    return 0;
}

/* A process forked after its parent was seized is ours already. The query finds earlier ones. */
static int seize_newcomers(struct tracees *tracees, const struct scope *scope)
{
    number_list pids = {0};
    int result = 0;

    for (size_t known = SIZE_MAX; !result && known != tracees->list.count;) {
        known = tracees->list.count;
        pids.count = 0;
        result = scope_list_processes(scope, &pids);
        for (size_t i = scope->pid_count; !result && i < pids.count; i++)
            result = seize_process(tracees, pids.items[i]) == -ENOMEM ? -ENOMEM : 0;
    }
    vec_free(&pids);
    return result;
}

static struct tracer_greeting seize_scope(struct tracees *tracees, const struct scope *scope)
{
    struct tracer_greeting greeting = {0};
    struct task_status status;

    for (size_t i = 0; i < scope->pid_count && (!greeting.result || greeting.result == -ESRCH); i++)
        greeting = (struct tracer_greeting){seize_process(tracees, scope->pids[i]), scope->pids[i]};
    if (greeting.result == -ESRCH && tracees->list.count)
        greeting.result = 0;
    if (!greeting.result && scope->query)
        greeting.result = seize_newcomers(tracees, scope);
    for (size_t i = 0; i < scope->tid_count && !greeting.result; i++) {
        greeting.id = scope->tids[i];
        task_status_read(greeting.id, &status);
        if (!tracees_find(tracees, greeting.id))
            greeting.result =
                seize(tracees, (struct thread){status.pid, greeting.id}, scope->tids_inherit);
    }
    vec_for_each(tracee, &tracees->list)
        (*tracee)->awaits_exec = scope->before_exec;
    return greeting;
}

/* Looks after a thread whose CPU time grows without samples. */
static void inspect(struct tracees *tracees, struct tracee *tracee)
{
    uint64_t run_time = cpu_time_read(tracee);
    struct thread_stat stat;

    if (run_time == tracee->seen_time)
        return;
    tracee->seen_time = run_time;
    if (!tracee->timer_signal) {
        if (detour_is_needed(tracees, tracee) && restart_is_possible(tracee))
            tracee_interrupt(tracee);
        return;
    }
    /* A thread that reads its signals leaves none pending, and just goes without samples. */
    bool is_overdue = run_time > tracee->run_time + 2 * tracees->settings.period;
    if (thread_stat_read(tracee_thread(tracee), &stat) ||
        !(stat.blocked & (is_overdue ? UINT64_MAX : stat.pending) &
          SIGNAL_BIT(tracee->timer_signal)))
        return;
    tracee->was_blocked = true;
    cpu_time_settle(tracees, tracee, run_time, GAP_BLOCKED);
    if (tracee->timer_signal == SIGURG && stat.state == 'R' &&
        tracee->unblockings++ < MAX_UNBLOCKINGS)
        tracee_interrupt(tracee);
}

static bool is_at_large(const struct tracee *tracee)
{
    return !tracee->is_interrupted && !tracee->detour.step && !tracee->is_suspended;
}

static void patrol(struct tracer *tracer, uint64_t now)
{
    struct tracees *tracees = &tracer->tracees;
    uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    vec_for_each(slot, &tracees->list)
        if (is_at_large(*slot) && now > (*slot)->last_sample + 2 * tracees->settings.period)
            inspect(tracees, *slot);
    tracer->next_patrol =
        now + PATROL_INTERVAL + PATROL_PAUSE_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
}

static void start_leaving(struct tracer *tracer)
{
    struct tracees *tracees = &tracer->tracees;

    if (tracees->is_leaving)
        return;
    tracees->is_enabled = false;
    tracees->is_leaving = true;
    tracer->leaving_since = monotonic_ns();
    vec_for_each(slot, &tracees->list)
        if (!(*slot)->detour.step)
            detour_retire_timer(*slot);
}

/*
 * Returns whether anything of ours is left in the target. Busy threads stop by themselves within a
 * tick or two; only after that are others disturbed, and only one of each process for its timers.
 */
static bool clean_up(struct tracer *tracer, uint64_t now)
{
    struct tracees *tracees = &tracer->tracees;
    bool may_interrupt = now > tracer->leaving_since + 3 * tracees->settings.tick;
    bool is_patient = now < tracer->leaving_since + LEAVING_PATIENCE;
    const struct traced_process *served = NULL;
    bool is_unfinished = false;

    vec_for_each(slot, &tracees->list) {
        struct tracee *tracee = *slot;
        bool has_work = tracee->is_unblocked ||
                        (tracee->process != served && detour_is_needed(tracees, tracee));

        if (has_work && may_interrupt && is_at_large(tracee) && restart_is_possible(tracee) &&
            thread_state(tracee_thread(tracee)) != 'Z')
            tracee_interrupt(tracee);
        if (tracee->is_interrupted || tracee->detour.step)
            served = tracee->process;
        /* A thread is never left in the middle of a detour. */
        is_unfinished |=
            tracee->detour.step ||
            (is_patient && (tracee->is_interrupted || (has_work && !tracee->is_suspended)));
    }
    return is_unfinished;
}

static void answer(struct tracer *tracer)
{
    struct tracees *tracees = &tracer->tracees;
    enum request request;

    if (recv(tracer->socket, &request, sizeof(request), 0) != sizeof(request)) {
        tracer->socket = -1;
        start_leaving(tracer);
        return;
    }
    vec_for_each(slot, &tracees->list)
        cpu_time_settle(tracees, *slot, cpu_time_read(*slot), GAP_NONE);

    struct timer_totals totals = tracees->totals;
    vec_for_each(slot, &tracees->list)
        cpu_time_note_bursts(tracees, *slot, &totals);
    if (request == REQUEST_LEAVE)
        start_leaving(tracer);
    else if (request != REQUEST_TOTALS && !tracees->is_leaving)
        tracees->is_enabled = request == REQUEST_ENABLE;
    send(tracer->socket, &totals, sizeof(totals), MSG_NOSIGNAL);
}

static void await_work(struct tracer *tracer, int timeout_ms)
{
    struct pollfd watched[] = {{tracer->signals, POLLIN, 0}, {tracer->socket, POLLIN, 0}};
    struct signalfd_siginfo signal;

    poll(watched, ARRAY_COUNT(watched), timeout_ms);
    if (watched[0].revents && read(tracer->signals, &signal, sizeof(signal)) > 0 &&
        signal.ssi_signo != SIGCHLD)
        start_leaving(tracer);
    if (watched[1].revents)
        answer(tracer);
}

static void serve(struct tracer *tracer)
{
    for (;;) {
        int stops = 0;

        while (stops < STOPS_BETWEEN_REQUESTS && stops_handle_next(&tracer->tracees))
            stops++;

        uint64_t now = monotonic_ns();
        if (tracer->tracees.is_leaving) {
            if (!clean_up(tracer, now))
                return;
            tracer->next_patrol = now + tracer->tracees.settings.tick;
        } else if (now >= tracer->next_patrol) {
            patrol(tracer, now);
        }
        await_work(tracer, stops == STOPS_BETWEEN_REQUESTS
                               ? 0
                               : (int)((tracer->next_patrol - now) / NS_PER_MS) + 1);
    }
}

/* A pipe that we held open would keep its reader waiting. */
static void close_inherited_files(int socket, int ready_fd)
{
    struct names files;

    procfs_list(&files, "/proc/self/fd");
    vec_for_each(name, &files.list) {
        int fd = (int)strtol(*name, NULL, 10);

        if (fd != socket && fd != ready_fd)
            close(fd);
    }
    names_free(&files);
}

/* If a seccomp filter kills a process for these calls, it had better be this one. */
static int try_timer(void)
{
    struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    timer_t timer;

    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &silent, &timer) ||
        timer_settime(timer, 0, &(struct itimerspec){0}, NULL) || timer_delete(timer))
        return -errno;
    return 0;
}

void tracer_run(const struct timer_settings *settings, const struct scope *scope,
                struct channel *channel, int socket)
{
    struct tracer tracer = {.tracees = {.settings = *settings, .channel = channel},
                            .socket = socket};
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "pmc-tracer");
    setpriority(PRIO_PROCESS, 0, PRIO_MIN); /* if allowed: stopped threads wait for us */
    close_inherited_files(socket, channel_ready_fd(channel));
    tracer.signals = signalfd(-1, &signals, SFD_NONBLOCK);

    struct tracer_greeting greeting = {.result = tracer.signals < 0 ? -errno : try_timer()};
    if (greeting.result == 0)
        greeting = seize_scope(&tracer.tracees, scope);
    send(socket, &greeting, sizeof(greeting), MSG_NOSIGNAL);
    if (greeting.result == 0)
        serve(&tracer);
}

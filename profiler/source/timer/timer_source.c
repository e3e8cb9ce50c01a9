#include "profiler/source/timer/timer_source.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "notice/timer.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/event/event.h"
#include "profiler/source/timer/tracer.h"

#define LEAVING_PATIENCE_MS 2000
#define SMALLEST_GAP_SHOWN 0.01 /* of the CPU time */

struct timer_source {
    struct source source;
    struct timer_settings settings;
    struct channel *channel;
    int32_t tracer; /* 0 until it is forked */
    int socket;
    pthread_mutex_t lock;          /* held from a request until its answer */
    struct timer_totals totals;    /* the last answer */
    struct timer_totals described; /* what the last span_notices went up to */
    atomic_bool is_stopping;       /* so the tracer may exit */
    atomic_bool is_stopped;        /* set, with release, after the tracer's last sample */
    uint32_t times_given;          /* of the channel's oldest entry */
};

static struct timer_source *timer_of(struct source *source)
{
    return (struct timer_source *)source;
}

/* Once the tracer has gone, the last answer stands. */
static struct timer_totals ask(struct timer_source *timer, enum request request)
{
    struct timer_totals totals;

    pthread_mutex_lock(&timer->lock);
    if (send(timer->socket, &request, sizeof(request), MSG_NOSIGNAL) > 0 &&
        TEMP_FAILURE_RETRY(recv(timer->socket, &totals, sizeof(totals), 0)) == sizeof(totals))
        timer->totals = totals;
    totals = timer->totals;
    pthread_mutex_unlock(&timer->lock);
    return totals;
}

static int start(struct source *source, struct error *error)
{
    (void)error;
    source->ready_fd = channel_ready_fd(timer_of(source)->channel);
    return 0;
}

static int enable(struct source *source, struct error *error)
{
    (void)error;
    ask(timer_of(source), REQUEST_ENABLE);
    return 0;
}

static void disable(struct source *source)
{
    ask(timer_of(source), REQUEST_DISABLE);
}

static void stop(struct source *source)
{
    struct timer_source *timer = timer_of(source);

    timer->is_stopping = true;
    ask(timer, REQUEST_LEAVE);
    atomic_store_explicit(&timer->is_stopped, true, memory_order_release);
    channel_wake(timer->channel);
}

static bool tracer_hung_up(const struct timer_source *timer, int timeout_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = timer->socket}, 1, timeout_ms)) > 0;
}

static int next(struct source *source, struct record *record, struct error *error)
{
    static const struct notice_kind *const effects[EFFECT_COUNT] = {
        [EFFECT_NO_PRIVILEGES] = &notice_traced_setuid,
        [EFFECT_LEAK_CHECKER] = &notice_traced_leak_checker,
        [EFFECT_DEBUGGER] = &notice_traced_debugger,
        [EFFECT_INTERRUPTED] = &notice_traced_interrupted,
    };
    struct timer_source *timer = timer_of(source);
    bool was_stopped = atomic_load_explicit(&timer->is_stopped, memory_order_acquire);

    for (const struct channel_entry *entry; (entry = channel_peek(timer->channel));) {
        if (entry->effect &&
            notices_add(&source->notices,
                        NOTICE(*effects[entry->effect], .subject = entry->record.name.text)))
            return error_no_memory(error);
        if (!entry->effect && timer->times_given++ < entry->repeats) {
            *record = entry->record;
            return SOURCE_RECORD;
        }
        timer->times_given = 0;
        channel_pop(timer->channel);
    }
    if (!was_stopped && tracer_hung_up(timer, 0) && !timer->is_stopping &&
        notices_add(&source->notices, NOTICE(notice_tracer_died)))
        return error_no_memory(error);
    return was_stopped ? SOURCE_END : SOURCE_IDLE;
}

static int describe_gaps(struct timer_source *timer, const struct timer_totals *totals)
{
    static const struct notice_kind *const kinds[GAP_COUNT] = {
        [GAP_BLOCKED] = &notice_timer_blocked, [GAP_DELAYED] = &notice_timer_delayed,
        [GAP_BURSTS] = &notice_timer_bursts,   [GAP_SECCOMP] = &notice_timer_seccomp,
        [GAP_FOREIGN] = &notice_timer_foreign, [GAP_NO_TIMER] = &notice_timer_refused,
    };
    const struct timer_totals *before = &timer->described;
    double whole = (double)(totals->time - before->time);
    int result = 0;

    notices_free(&timer->source.span_notices);
    for (int gap = GAP_NONE + 1; gap < GAP_COUNT && whole > 0; gap++) {
        double time = (double)totals->gaps[gap].time - (double)before->gaps[gap].time;
        char share[16];

        snprintf(share, sizeof(share), "%.1f%%", time < whole ? 100 * time / whole : 100);
        if (time >= SMALLEST_GAP_SHOWN * whole && time > 2 * (double)timer->settings.period)
            result |= notices_add(
                &timer->source.span_notices,
                NOTICE(*kinds[gap], .subject = totals->gaps[gap].thread, .detail = share));
    }
    timer->described = *totals;
    return result;
}

static int read_totals(struct source *source, uint32_t event, struct source_totals *totals,
                       struct error *error)
{
    struct timer_totals answer = ask(timer_of(source), REQUEST_TOTALS);

    (void)event;
    *totals = (struct source_totals){
        .counted = answer.time, .lost = answer.lost, .has_counted = true, .has_lost = true};
    return describe_gaps(timer_of(source), &answer) ? error_no_memory(error) : 0;
}

static void free_source(struct source *source)
{
    struct timer_source *timer = timer_of(source);

    /* A tracer that has to wait for a frozen thread finishes its work after we have gone. */
    shutdown(timer->socket, SHUT_WR);
    if (timer->tracer && tracer_hung_up(timer, LEAVING_PATIENCE_MS))
        TEMP_FAILURE_RETRY(waitpid(timer->tracer, NULL, 0));
    if (timer->socket >= 0)
        close(timer->socket);
    channel_free(timer->channel);
    pthread_mutex_destroy(&timer->lock);
    source_destroy(source);
    free(timer);
}

static uint64_t kernel_tick(void)
{
    struct timespec resolution = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    /* A sandbox may claim a finer clock than any tick, and has the usual 100 Hz. */
    return resolution.tv_nsec >= (long)NS_PER_MS ? (uint64_t)resolution.tv_nsec : 10 * NS_PER_MS;
}

uint64_t timer_source_top_rate(void)
{
    return (NS_PER_SECOND + kernel_tick() / 2) / kernel_tick();
}

/*
 * Whether the kernel holds a CPU timer's signal back until the thread returns to user mode
 * (CONFIG_POSIX_CPU_TIMERS_TASK_WORK). Other kernels raise it inside a system call, and so cut a
 * read or a write short.
 */
static bool defers_timer_signals(void)
{
    struct utsname system = {0};
    char *rest;

    uname(&system);
    long version = 100 * strtol(system.release, &rest, 10);
    version += strtol(rest + (*rest == '.'), NULL, 10);
    return (strcmp(system.machine, "x86_64") == 0 && version >= 509) ||
           (strcmp(system.machine, "aarch64") == 0 && version >= 516);
}

/* The name is NULL unless the options ask for one clock, with or without kernel mode. */
static struct source_event asked_event(const struct sampler_options *options)
{
    static const char *const clocks[2][2] = {{"cpu-clock", "cpu-clock:u"},
                                             {"task-clock", "task-clock:u"}};
    struct source_event asked = {
        .unit = "nanoseconds", .frequency = options->frequency, .period = options->period};
    struct event_list list = {0};
    struct error ignored;
    const char *text = options->event_list_count ? options->event_lists[0] : "cpu-clock";
    bool is_one = options->event_list_count <= 1 && !event_list_parse(&list, text, &ignored) &&
                  list.events.count == 1;
    const struct event *event = list.events.items;
    const struct perf_event_attr *attr =
        is_one && !event->problem ? &event->parts.items[0].attr : NULL;

    if (attr && attr_is_clock(attr) && !attr->exclude_user) {
        asked.name = clocks[attr->config == PERF_COUNT_SW_TASK_CLOCK][attr->exclude_kernel];
        if (event->frequency || event->period) {
            asked.frequency = event->frequency;
            asked.period = event->period;
        }
    }
    event_list_free(&list);
    return asked;
}

int timer_source_check(const struct sampler_options *options, const struct target_spec *spec,
                       struct error *error)
{
    if (!call_instruction.size)
        return error_set(error, ENOSYS,
                         "the timer sampler needs x86-64, ARMv7 or AArch64; use --sampler perf");
    if (!asked_event(options).name)
        return error_set(
            error, EINVAL,
            "the timer sampler has only the event cpu-clock; leave out -e, or use --sampler perf");
    if (options->wakeups)
        return error_set(error, EINVAL,
                         "--wakeups needs the scheduler's tracepoints, which timers lack; use "
                         "--sampler perf, as root");
    if (spec->system_wide || spec->cpu_list)
        return error_set(error, EINVAL,
                         "the timer sampler follows processes, not CPUs; give a command or -p, or "
                         "use --sampler perf");
    return 0;
}

static int choose_settings(struct timer_source *timer, const struct sampler_options *options)
{
    struct source_event event = asked_event(options);
    struct timer_settings *settings = &timer->settings;
    struct notices *notices = &timer->source.notices;
    uint64_t asked = event.frequency ? NS_PER_SECOND / event.frequency : event.period;
    int result = 0;

    /* timer_source_check has accepted the event, so only memory can have failed. */
    if (!event.name)
        return -ENOMEM;

    bool wants_system = !strchr(event.name, ':');
    settings->stop_hook = options->stop_hook;
    settings->tick = kernel_tick();
    settings->period = asked > settings->tick ? asked : settings->tick;
    settings->counts_system = wants_system && defers_timer_signals();
    if (options->call_graph != CALL_GRAPH_NONE)
        settings->stack_bytes = options->stack_bytes ? options->stack_bytes : STACK_COPY_MAX;
    event.frequency = (NS_PER_SECOND + settings->period / 2) / settings->period;
    event.period = event.frequency ? 0 : settings->period;
    event.user_only = !settings->counts_system;
    snprintf(timer->source.setup, sizeof(timer->source.setup),
             "a tick of %" PRIu64 " Hz, with stack copies of %" PRIu32 " bytes",
             timer_source_top_rate(), settings->stack_bytes);

    if (asked && NS_PER_SECOND / asked > timer_source_top_rate())
        result |= notices_add(notices, NOTICE(notice_timer_rate,
                                              .figures = {event.frequency, NS_PER_SECOND / asked}));
    if (wants_system && !settings->counts_system)
        result |= notices_add(notices, NOTICE(notice_timer_user_only));
    return result | vec_push(&timer->source.events, event);
}

static int explain_refusal(struct tracer_greeting greeting, bool is_launched, struct error *error)
{
    int64_t yama = procfs_number(0, SYSCTL_DIRECTORY "yama/ptrace_scope");
    int failure = -greeting.result;
    struct task_status status;

    if (!greeting.id)
        return error_set(error, failure,
                         "the timer sampler cannot make a timer here: %s; check 'ulimit -i', and "
                         "that no seccomp filter blocks timer_create",
                         strerror(failure));
    if (task_status_read(greeting.id, &status) || failure == ESRCH)
        return error_set(error, ESRCH, "process %d has exited; check the id", greeting.id);
    if (status.tracer)
        return error_set(error, EBUSY,
                         "process %d is already traced by process %d, and the timer sampler must "
                         "be its only tracer; end that one first",
                         greeting.id, status.tracer);
    if (failure == EPERM && !is_launched && status.effective_user != geteuid() && geteuid())
        return error_set(error, EPERM,
                         "no right to trace process %d: it is another user's; run with sudo",
                         greeting.id);
    if (failure == EPERM && yama > is_launched)
        return error_set(error, EPERM,
                         "no right to trace process %d, as kernel.yama.ptrace_scope is %" PRId64
                         "; run with sudo%s",
                         greeting.id, yama, yama == 1 ? ", or let pmcprof start the program" : "");
    return error_set(error, failure,
                     "cannot trace process %d: %s; run with sudo, or start the container with "
                     "'--cap-add SYS_PTRACE'",
                     greeting.id, strerror(failure));
}

static int fork_tracer(struct timer_source *timer, const struct scope *scope, struct error *error)
{
    struct tracer_greeting greeting = {.result = -EPERM}; /* if a seccomp filter kills it */
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    timer->socket = ends[0];

    pid_t pid = fork();
    if (pid == 0) {
        tracer_run(&timer->settings, scope, timer->channel, ends[1]);
        _exit(0);
    }
    int failure = errno;
    close(ends[1]);
    if (pid < 0)
        return -failure;
    timer->tracer = pid;
    TEMP_FAILURE_RETRY(recv(timer->socket, &greeting, sizeof(greeting), 0));
    return greeting.result ? explain_refusal(greeting, scope->before_exec, error) : 0;
}

int timer_source_open(const struct sampler_options *options, struct target *target,
                      size_t queue_bytes, struct source **source, struct error *error)
{
    static const struct source_ops ops = {
        .start = start,
        .enable = enable,
        .disable = disable,
        .stop = stop,
        .next = next,
        .read_totals = read_totals,
        .free = free_source,
    };
    const struct scope *scope = target_scope(target);
    int result = timer_source_check(options, target_spec(target), error);

    if (result == 0 && scope->obstacle)
        result = error_set(error, EACCES, "%s %s, so it cannot be traced as it is; run with sudo",
                           target_spec(target)->command[0], scope->obstacle);
    if (result < 0)
        return result;

    struct timer_source *timer = malloc(sizeof(*timer));
    if (!timer)
        return error_no_memory(error);
    *timer = (struct timer_source){
        .source = {.ops = &ops, .name = "timers"},
        .source.promises = {.register_arch = ARCH_HOST},
        .socket = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        /* Timers give a quarter of the samples that the queue is sized for, or fewer. */
        .channel = channel_new(queue_bytes / 4),
    };
    if (scope->before_exec)
        target_permit_tracing(target);
    if (!timer->channel || choose_settings(timer, options) ||
        (scope->notices && notices_add_all(&timer->source.notices, scope->notices)))
        result = error_no_memory(error);
    else
        result = fork_tracer(timer, scope, error);
    if (result < 0 && timer->channel && !timer->tracer && result != -ENOMEM)
        error_describe(error, "cannot start the tracer: %s; check 'ulimit -a'", strerror(-result));
    if (result < 0)
        free_source(&timer->source);
    else
        *source = &timer->source;
    return result;
}

#include "profiler/target/target.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/perf/counters.h"
#include "profiler/perf/diagnosis.h"
#include "profiler/target/launch.h"
#include "profiler/target/selection.h"
#include "profiler/target/setuid_children.h"

/* How often to look at a task that no descriptor watches: a thread, or any before Linux 5.3. */
#define LOOK_INTERVAL (10 * NS_PER_MS)

/* The pause between searches for setuid children: this interval, plus a multiple of a search's
 * time. */
#define SEARCH_INTERVAL (100 * NS_PER_MS)
#define SEARCH_PAUSE_FACTOR 200

struct watched_task {
    int32_t id;
    bool is_process;
    int pidfd; /* or -1 */
};

struct target {
    const struct target_spec *spec;
    struct selection selection;
    struct scope scope;
    struct launch launch;
    int32_t command_tid;
    int command_pidfd;
    VEC(struct watched_task) tasks; /* the attached ones that still run */
    uint64_t started;               /* 0 before target_start */
    uint64_t next_search; /* UINT64_MAX once there is a warning, or the end has been searched */
    struct error warning;
};

static int open_pidfd(int32_t pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    (void)pid;
    return -1;
#endif
}

static bool has_exited(const struct watched_task *task)
{
    struct task_status status;

    if (task->pidfd >= 0)
        return poll(&(struct pollfd){.fd = task->pidfd, .events = POLLIN}, 1, 0) > 0;

    int result = task_status_read(task->id, &status);
    if (result)
        return result == -ENOENT || result == -ESRCH;
    /* A process outlives its main thread. */
    return (status.state == 'Z' || status.state == 'X') &&
           (!task->is_process || status.threads <= 1);
}

static int watch_task(struct target *target, int32_t id, bool is_process, struct error *error)
{
    struct watched_task task = {.id = id, .is_process = is_process, .pidfd = -1};

    if (!is_process && has_exited(&task))
        return diagnose_open(&(struct open_request){.tid = id}, -ESRCH, error);
    if (vec_push(&target->tasks, task))
        return error_no_memory(error);
    if (is_process)
        target->tasks.items[target->tasks.count - 1].pidfd = open_pidfd(id);
    return 0;
}

static int prepare(struct target *target, struct error *error)
{
    const struct target_spec *spec = target->spec;
    struct scope *scope = &target->scope;

    *scope = (struct scope){
        .tids = spec->tids.items,
        .tid_count = spec->tids.count,
        .whole_cpus = spec->system_wide,
    };
    if ((spec->pids.count || spec->tids.count) && procfs_is_foreign())
        return error_set(error, ENXIO, PROCFS_FOREIGN_MESSAGE);

    int result = cpus_choose(spec->cpu_list, &scope->cpus, error);
    if (!result)
        result = selection_make(&target->selection, spec, scope, error);
    /* A cgroup lasts while its processes come and go. */
    for (size_t i = 0; !result && !scope->whole_cpus && i < scope->pid_count; i++)
        result = watch_task(target, scope->pids[i], true, error);
    for (size_t i = 0; !result && i < spec->tids.count; i++)
        result = watch_task(target, spec->tids.items[i], false, error);
    if (result || !spec->command)
        return result;

    result = launch_fork(&target->launch, spec->command, error);
    if (result)
        return result;
    target->command_tid = target->launch.pid;
    target->command_pidfd = open_pidfd(target->launch.pid);
    if (!spec->system_wide && !target_spec_attaches(spec)) {
        scope->tids = &target->command_tid;
        scope->tid_count = 1;
        scope->tids_inherit = scope->before_exec = true;
        scope->from_exec = !spec->delay && !spec->starts_paused;
        scope->obstacle = launch_obstacle(spec->command[0]);
    }
    return 0;
}

int target_open(const struct target_spec *spec, struct target **target, struct error *error)
{
    struct target *opened = calloc(1, sizeof(*opened));

    if (!opened)
        return error_no_memory(error);
    opened->spec = spec;
    opened->command_pidfd = -1;

    int result = prepare(opened, error);
    if (result)
        target_free(opened);
    else
        *target = opened;
    return result;
}

const struct target_spec *target_spec(const struct target *target)
{
    return target->spec;
}

const struct scope *target_scope(const struct target *target)
{
    return &target->scope;
}

void target_permit_tracing(const struct target *target)
{
    launch_permit_tracing(&target->launch);
}

int target_start(struct target *target, struct error *error)
{
    int result = 0;

    target->started = monotonic_ns();
    target->next_search = target->started + SEARCH_INTERVAL / 2;
    if (target->launch.pid)
        result = launch_release(&target->launch, target->spec->command[0], error);
    if (result)
        launch_reap(&target->launch);
    return result;
}

static bool attached_tasks_are_gone(struct target *target)
{
    /* One survivor settles it, so only the last task is looked at, and waited for. */
    while (target->tasks.count) {
        const struct watched_task *last = &target->tasks.items[target->tasks.count - 1];

        if (!has_exited(last))
            return false;
        if (last->pidfd >= 0)
            close(last->pidfd);
        target->tasks.count--;
    }
    return target->scope.whole_cpus ? selection_cgroup_is_gone(&target->selection)
                                    : target_spec_attaches(target->spec);
}

/* A command that has exited keeps its ids until it is reaped. */
static void search_children(struct target *target, bool is_end)
{
    uint64_t now = monotonic_ns();

    if (!target->scope.before_exec || !target->launch.pid || !target->started ||
        target->next_search == UINT64_MAX || (!is_end && now < target->next_search))
        return;
    if (setuid_children_find(target->launch.pid, &target->warning) || is_end)
        target->next_search = UINT64_MAX;
    else
        target->next_search = now + SEARCH_INTERVAL + SEARCH_PAUSE_FACTOR * (monotonic_ns() - now);
}

bool target_take_warning(struct target *target, struct error *warning)
{
    search_children(target, true);
    *warning = target->warning;
    target->warning.message[0] = 0;
    return warning->message[0];
}

enum target_phase target_poll(struct target *target)
{
    const struct target_spec *spec = target->spec;
    uint64_t elapsed = target->started ? monotonic_ns() - target->started : 0;

    if ((spec->command && launch_has_exited(&target->launch)) || attached_tasks_are_gone(target) ||
        (spec->duration && elapsed >= spec->delay + spec->duration))
        return TARGET_ENDED;
    search_children(target, false);
    return elapsed < spec->delay ? TARGET_DELAYED : TARGET_MEASURED;
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void target_wait(struct target *target, uint64_t timeout)
{
    target_wait_or_wake(target, timeout, -1);
}

void target_wait_or_wake(struct target *target, uint64_t timeout, int wake_fd)
{
    const struct target_spec *spec = target->spec;
    uint64_t elapsed = target->started ? monotonic_ns() - target->started : 0;
    uint64_t end = spec->delay + spec->duration;
    struct pollfd watched[3];
    nfds_t count = 0;

    if (elapsed < spec->delay)
        timeout = sooner(timeout, spec->delay - elapsed);
    else if (spec->duration)
        timeout = sooner(timeout, end - sooner(elapsed, end));

    if (spec->command)
        watched[count++].fd = target->command_pidfd;
    if (target->tasks.count)
        watched[count++].fd = target->tasks.items[target->tasks.count - 1].pidfd;
    for (nfds_t i = 0; i < count; i++) {
        watched[i].events = POLLIN;
        if (watched[i].fd < 0)
            timeout = sooner(timeout, LOOK_INTERVAL);
    }
    watched[count++] = (struct pollfd){.fd = wake_fd, .events = POLLIN};
    timeout = sooner(timeout, 3600 * NS_PER_SECOND);
    struct timespec span = {(time_t)(timeout / NS_PER_SECOND), (long)(timeout % NS_PER_SECOND)};
    ppoll(watched, count, &span, NULL);
}

int32_t target_command_pid(const struct target *target)
{
    return target->launch.pid;
}

int target_finish(struct target *target, bool terminate)
{
    struct launch *launch = &target->launch;
    bool signalled = terminate && !launch_has_exited(launch) && kill(launch->pid, SIGTERM) == 0;

    /* A stopped command would never see the signal. */
    if (signalled)
        kill(launch->pid, SIGCONT);
    launch_reap(launch);
    if (signalled && launch->status == 128 + SIGTERM)
        launch->status = 0;
    return launch->status;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    if (!target->started)
        launch_reap(&target->launch);
    if (target->command_pidfd >= 0)
        close(target->command_pidfd);
    vec_for_each(task, &target->tasks) {
        if (task->pidfd >= 0)
            close(task->pidfd);
    }
    vec_free(&target->tasks);
    selection_free(&target->selection);
    free(target);
}

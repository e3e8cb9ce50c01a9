#include "os/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "os/status.h"

#define LISTING_TRIES 8
#define STAT_BYTES 1024
#define LONGEST_CLONE (NS_PER_MS / 2) /* of CPU time */
#define CLONE_PATIENCE (100 * NS_PER_MS)

static struct task_status status_of(int32_t tid)
{
    struct task_status status;

    task_status_read(tid, &status);
    return status;
}

static bool all_exist(int32_t pid, const struct names *tids)
{
    char name[2];

    vec_for_each(tid, &tids->list) {
        if (procfs_text(name, sizeof(name), "/proc/%d/task/%s/comm", pid, *tid))
            return false;
    }
    return true;
}

/*
 * Listing /proc/PID/task can skip living threads when others exit meanwhile. So the list is
 * accepted only if it is at least as long as the process's thread count, read afterwards, and every
 * thread in it still exists after that.
 */
static int list_process(int32_t pid, struct names *names)
{
    for (int tries = 1;; tries++) {
        int result = procfs_list(names, "/proc/%d/task", pid);

        if (result || tries == LISTING_TRIES ||
            (names->list.count >= status_of(pid).threads && all_exist(pid, names)))
            return result;
        names_free(names);
    }
}

int threads_list(const int32_t *pids, size_t count, struct threads *threads)
{
    int result = 0;

    threads->list.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct names names;

        if (list_process(pids[i], &names) == -ENOMEM)
            result = -ENOMEM;
        vec_for_each(name, &names.list) {
            if (vec_push(&threads->list,
                         (struct thread){pids[i], (int32_t)strtol(*name, NULL, 10)}))
                result = -ENOMEM;
        }
        names_free(&names);
    }
    return result;
}

char thread_state(struct thread thread)
{
    return status_of(thread.tid).state;
}

int thread_schedule_read(struct thread thread, struct thread_schedule *schedule)
{
    char text[96], *at = text;
    int result =
        procfs_text(text, sizeof(text), "/proc/%d/task/%d/schedstat", thread.pid, thread.tid);

    schedule->run_time = strtoull(at, &at, 10);
    schedule->runnable_time = strtoull(at, &at, 10);
    schedule->slices = strtoull(at, &at, 10);
    return result;
}

uint64_t thread_run_time(struct thread thread)
{
    struct thread_schedule schedule;

    thread_schedule_read(thread, &schedule);
    return schedule.run_time;
}

/* `text` is empty where the file could not be read. */
static bool parse_stat(char *text, struct thread_stat *stat)
{
    /* The fields' numbers in proc(5). */
    enum {
        PARENT = 4,
        MINOR_FAULTS = 10,
        MAJOR_FAULTS = 12,
        USER_TIME = 14,
        SYSTEM_TIME,
        CHILDREN_USER_TIME,
        CHILDREN_SYSTEM_TIME,
        START_TIME = 22,
        SIZE,
        PENDING = 31,
        BLOCKED,
        CAUGHT = 34,
        CPU = 39
    };
    uint64_t fields[CPU + 1];
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    const char *name = strchr(text, '(');
    char *at = strrchr(text, ')'); /* the name may hold one too */

    *stat = (struct thread_stat){.cpu = -1};
    if (!name || !at || at < name || strlen(at) < 3)
        return false;
    snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(at - name - 1), name + 1);
    stat->state = at[2];
    at += 3;
    for (int field = PARENT; field <= CPU; field++)
        fields[field] = strtoull(at, &at, 10);
    stat->parent = (int32_t)fields[PARENT];
    stat->cpu = (int32_t)fields[CPU];
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->cpu_time = (fields[USER_TIME] + fields[SYSTEM_TIME]) * tick;
    stat->reaped_cpu_time = (fields[CHILDREN_USER_TIME] + fields[CHILDREN_SYSTEM_TIME]) * tick;
    stat->start_time = fields[START_TIME] * tick;
    stat->mapped_bytes = fields[SIZE];
    stat->pending = fields[PENDING];
    stat->blocked = fields[BLOCKED];
    stat->caught = fields[CAUGHT];
    return true;
}

int thread_stat_read(struct thread thread, struct thread_stat *stat)
{
    char text[STAT_BYTES];
    int result = procfs_text(text, sizeof(text), "/proc/%d/task/%d/stat", thread.pid, thread.tid);

    return parse_stat(text, stat) || result ? result : -EINVAL;
}

int process_stat_read(int32_t pid, struct thread_stat *stat)
{
    char text[STAT_BYTES];
    int result = procfs_text(text, sizeof(text), "/proc/%d/stat", pid);

    return parse_stat(text, stat) || result ? result : -EINVAL;
}

int thread_call_read(int32_t tid, struct thread_call *call)
{
    char text[256], *at;
    int result = procfs_text(text, sizeof(text), "/proc/%d/syscall", tid);

    *call = (struct thread_call){.number = strtol(text, &at, 10)};
    if (result || at == text)
        return result ? result : -EAGAIN;
    for (size_t i = 0; call->number >= 0 && i < ARRAY_COUNT(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    return 0;
}

bool thread_has_run(struct thread thread)
{
    return thread_run_time(thread) || status_of(thread.tid).context_switches;
}

bool thread_may_be_in_clone(struct thread thread, uint64_t run_time)
{
    char state = thread_state(thread);

    return (state == 'R' || state == 'D') && thread.tid != syscall(SYS_gettid) &&
           thread_run_time(thread) < run_time + LONGEST_CLONE;
}

void threads_nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 250000}, NULL);
}

void threads_await_clones(const int32_t *pids, size_t count)
{
    uint64_t deadline = monotonic_ns() + CLONE_PATIENCE;
    struct threads threads = {0};

    threads_list(pids, count, &threads);
    uint64_t *run_times = calloc(threads.list.count + 1, sizeof(*run_times));
    for (size_t i = 0; run_times && i < threads.list.count; i++)
        run_times[i] = thread_run_time(threads.list.items[i]);
    for (size_t i = 0; run_times && i < threads.list.count; i++)
        while (monotonic_ns() < deadline &&
               thread_may_be_in_clone(threads.list.items[i], run_times[i]))
            threads_nap();
    free(run_times);
    vec_free(&threads.list);
}

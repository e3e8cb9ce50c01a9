#include "os/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"

#define LISTING_TRIES 8
#define LONGEST_CLONE (NS_PER_MS / 2) /* of CPU time */
#define CLONE_PATIENCE (100 * NS_PER_MS)

static uint64_t status_number(struct thread thread, const char *key)
{
    char text[32];

    procfs_field(text, sizeof(text), key, "/proc/%d/task/%d/status", thread.pid, thread.tid);
    return strtoull(text, NULL, 10);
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
 * A listing may skip living threads when others exit under it. It is whole if it is as long as the
 * number of threads, and all of its own still existed when that number was read.
 */
static int list_process(int32_t pid, struct names *names)
{
    for (int tries = 1;; tries++) {
        int result = procfs_list(names, "/proc/%d/task", pid);

        if (result || tries == LISTING_TRIES ||
            (names->list.count >= status_number((struct thread){pid, pid}, "Threads") &&
             all_exist(pid, names)))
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
    char state[16];

    procfs_field(state, sizeof(state), "State", "/proc/%d/task/%d/status", thread.pid, thread.tid);
    return state[0];
}

uint64_t thread_run_time(struct thread thread)
{
    return (uint64_t)procfs_number(0, "/proc/%d/task/%d/schedstat", thread.pid, thread.tid);
}

bool thread_has_run(struct thread thread)
{
    return thread_run_time(thread) || status_number(thread, "voluntary_ctxt_switches") ||
           status_number(thread, "nonvoluntary_ctxt_switches");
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

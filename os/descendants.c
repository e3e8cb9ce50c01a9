#include "os/descendants.h"

#include "os/procfs.h"
#include "os/threads.h"

static void add_children(struct descendants *descendants, int32_t pid)
{
    struct names tids;

    procfs_list(&tids, "/proc/%d/task", pid);
    vec_for_each(tid, &tids.list) {
        char text[DESCENDANTS_MAX * sizeof("4194304")], *at = text;
        long child;

        procfs_text(text, sizeof(text), "/proc/%d/task/%s/children", pid, *tid);
        while (descendants->count < DESCENDANTS_MAX && (child = strtol(at, &at, 10)) > 0)
            descendants->pids[descendants->count++] = (int32_t)child;
    }
    names_free(&tids);
}

void descendants_list(int32_t pid, struct descendants *descendants)
{
    descendants->pids[0] = pid;
    descendants->count = 1;
    for (size_t i = 0; i < descendants->count; i++)
        add_children(descendants, descendants->pids[i]);
}

uint64_t process_cpu_time(int32_t pid)
{
    struct thread_stat stat;

    process_stat_read(pid, &stat);
    return stat.cpu_time + stat.reaped_cpu_time;
}

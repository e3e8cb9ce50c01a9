#include "os/descendants.h"

#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"

/* In /proc/PID/stat, counted from the field after the name: utime, stime, cutime, cstime. */
#define FIRST_TIME_FIELD 11
#define TIME_FIELDS 4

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
    char text[512];
    uint64_t ticks = 0;

    procfs_text(text, sizeof(text), "/proc/%d/stat", pid);
    char *at = strrchr(text, ')');
    for (int field = 0; at && field <= FIRST_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    for (int field = 0; at && field < TIME_FIELDS; field++)
        ticks += strtoull(at, &at, 10);
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

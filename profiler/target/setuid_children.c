#include "profiler/target/setuid_children.h"

#include "os/procfs.h"
#include "os/status.h"

#define MOST_PROCESSES 1024

struct setuid_search {
    int32_t pids[MOST_PROCESSES];
    size_t count;
};

static void add_children(struct setuid_search *search, int32_t pid)
{
    struct names tids;

    procfs_list(&tids, "/proc/%d/task", pid);
    vec_for_each(tid, &tids.list) {
        char text[MOST_PROCESSES * sizeof("4194304")], *at = text;
        long child;

        procfs_text(text, sizeof(text), "/proc/%d/task/%s/children", pid, *tid);
        while (search->count < MOST_PROCESSES && (child = strtol(at, &at, 10)) > 0)
            search->pids[search->count++] = (int32_t)child;
    }
    names_free(&tids);
}

bool setuid_children_find(int32_t pid, struct error *warning)
{
    struct setuid_search search = {{pid}, 1};
    struct task_status ours, theirs;

    if (task_status_read(TASK_SELF, &ours) || ours.effective_user == 0 ||
        procfs_number(0, "/proc/sys/fs/suid_dumpable") == 1)
        return false;
    for (size_t i = 0; i < search.count; i++) {
        int32_t process = search.pids[i];
        char name[32];

        if (!task_status_read(process, &theirs) &&
            (theirs.effective_user != ours.effective_user ||
             theirs.effective_group != ours.effective_group)) {
            procfs_text(name, sizeof(name), "/proc/%d/comm", process);
            error_describe(warning,
                           "%s (pid %d) and all that it started are left out: it is setuid or "
                           "setgid, so the kernel dropped its counters; put sudo before pmcprof "
                           "instead, or measure a plain copy of it",
                           name, process);
            return true;
        }
        add_children(&search, search.pids[i]);
    }
    return false;
}

#include "profiler/target/setuid_children.h"

#include "os/descendants.h"
#include "os/procfs.h"
#include "os/status.h"

bool setuid_children_find(int32_t pid, struct error *warning)
{
    struct descendants search;
    struct task_status ours, theirs;

    if (task_status_read(TASK_SELF, &ours) || ours.effective_user == 0 ||
        procfs_number(0, "/proc/sys/fs/suid_dumpable") == 1)
        return false;
    descendants_list(pid, &search);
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
    }
    return false;
}

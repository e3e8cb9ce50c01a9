#include "profiler/target/setuid_children.h"

#include "os/procfs.h"

#define MOST_PROCESSES 1024

struct ids {
    unsigned long user, group; /* the effective ones */
};

struct setuid_search {
    int32_t pids[MOST_PROCESSES];
    size_t count;
};

/* The line holds the real id, then the effective one. */
static bool read_id(const char *process, const char *key, unsigned long *id)
{
    char text[64];

    if (procfs_field(text, sizeof(text), key, "/proc/%s/status", process))
        return false;
    *id = strtoul(text + strcspn(text, " \t"), NULL, 10);
    return true;
}

static bool read_ids(const char *process, struct ids *ids)
{
    return read_id(process, "Uid", &ids->user) && read_id(process, "Gid", &ids->group);
}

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
    struct ids ours, theirs;

    if (!read_ids("self", &ours) || ours.user == 0 ||
        procfs_number(0, "/proc/sys/fs/suid_dumpable") == 1)
        return false;
    for (size_t i = 0; i < search.count; i++) {
        char process[16], name[32];

        snprintf(process, sizeof(process), "%d", search.pids[i]);
        if (read_ids(process, &theirs) &&
            (theirs.user != ours.user || theirs.group != ours.group)) {
            procfs_text(name, sizeof(name), "/proc/%s/comm", process);
            error_describe(warning,
                           "%s (pid %s) and all that it started are left out: it is setuid or "
                           "setgid, so the kernel dropped its counters; put sudo before pmcprof "
                           "instead, or measure a plain copy of it",
                           name, process);
            return true;
        }
        add_children(&search, search.pids[i]);
    }
    return false;
}

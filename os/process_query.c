#include "os/process_query.h"

#include <linux/capability.h>
#include <unistd.h>

#include "internal/map.h"
#include "os/cgroup.h"
#include "os/procfs.h"
#include "os/status.h"
#include "os/threads.h"

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

struct listed_process {
    int32_t pid;
    struct thread_stat stat;
    bool is_known, is_chosen, is_observer;
};

struct process_listing {
    VEC(struct listed_process) list;
    struct id_map index_of_pid;
};

static int read_table(struct process_listing *table)
{
    struct names entries;
    int result = procfs_list(&entries, "/proc") == -ENOMEM ? -ENOMEM : 0;

    vec_for_each(entry, &entries.list) {
        struct listed_process process = {.pid = (int32_t)strtol(*entry, NULL, 10)};

        if (result || process.pid <= 0 ||
            thread_stat_read((struct thread){process.pid, process.pid}, &process.stat))
            continue;
        if (id_map_put(&table->index_of_pid, (uint64_t)process.pid, (uint32_t)table->list.count) ||
            vec_push(&table->list, process))
            result = -ENOMEM;
    }
    names_free(&entries);
    return result;
}

static struct listed_process *find(const struct process_listing *table, int32_t pid)
{
    uint32_t index = id_map_get(&table->index_of_pid, (uint64_t)pid);

    return index < table->list.count ? &table->list.items[index] : NULL;
}

static bool has_base_name(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');

    return strcmp(slash ? slash + 1 : path, name) == 0;
}

/* Returns the length of the path of the process's program, or -1 with errno. */
static ssize_t read_program(int32_t pid, char path[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof(link), "/proc/%d/exe", pid);

    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = 0;
    return length;
}

static bool is_named(const struct listed_process *process, const char *name)
{
    char text[PATH_MAX] = "";

    if (strcmp(process->stat.name, name) == 0)
        return true;
    procfs_text(text, sizeof(text) - 1, "/proc/%d/cmdline", process->pid);
    if (has_base_name(text, name))
        return true;
    /* The kernel cuts a script's name short, and its interpreter's first argument has all of it. */
    if (strncmp(process->stat.name, name, COMM_SIZE - 1) == 0 &&
        has_base_name(text + strlen(text) + 1, name))
        return true;
    return read_program(process->pid, text) > 0 && has_base_name(text, name);
}

static bool meets_conditions(const struct process_query *query,
                             const struct listed_process *process, const number_list *members)
{
    bool is_member = !query->cgroup, has_name = !query->name_count;
    struct task_status status;

    vec_for_each(pid, members)
        is_member |= *pid == process->pid;
    for (size_t i = 0; is_member && !has_name && i < query->name_count; i++)
        has_name = is_named(process, query->names[i]);
    return process_query_has_conditions(query) && is_member && has_name &&
           (!query->has_user ||
            (!task_status_read(process->pid, &status) && status.effective_user == query->user));
}

/* A process whose first thread has exited looks like a zombie, but has other threads. */
static bool runs_a_program(const struct listed_process *process)
{
    struct task_status status;

    return process->stat.mapped_bytes ||
           (!task_status_read(process->pid, &status) && status.threads > 1);
}

/* The kernel guards the link to a process's program by the same test as its counters. */
static bool is_refused(int32_t pid)
{
    struct task_status own;
    char path[PATH_MAX];

    if (read_program(pid, path) >= 0 || errno != EACCES)
        return false;
    task_status_read(TASK_SELF, &own);
    return !(own.capabilities >> CAP_PERFMON & 1);
}

/* Ids are reused while the table is read, so parents may form a circle. */
static bool descends(const struct process_listing *table, const struct listed_process *process,
                     bool (*from)(const struct listed_process *ancestor))
{
    for (size_t steps = 0; process && steps < table->list.count; steps++) {
        if (from(process))
            return true;
        process = find(table, process->stat.parent);
    }
    return false;
}

static bool is_observer(const struct listed_process *process)
{
    return process->is_observer;
}

static bool is_chosen(const struct listed_process *process)
{
    return process->is_chosen;
}

static int choose(const struct process_query *query, struct process_listing *table,
                  number_list *pids, struct passed_over *passed_over)
{
    number_list members = {0};
    int result = query->cgroup ? cgroup_list_processes(query->cgroup, &members) : 0;

    vec_for_each(process, &table->list)
        process->is_observer = process->pid == query->observer;
    vec_for_each(pid, pids) {
        struct listed_process *process = find(table, *pid);

        if (process)
            process->is_known = process->is_chosen = true;
    }
    vec_for_each(process, &table->list)
        process->is_chosen = process->is_known || (!descends(table, process, is_observer) &&
                                                   meets_conditions(query, process, &members));
    vec_free(&members);

    vec_for_each(process, &table->list) {
        if (result || process->is_known || !descends(table, process, is_chosen) ||
            descends(table, process, is_observer) || !runs_a_program(process))
            continue;
        if (!process->is_chosen && !query->with_descendants)
            passed_over->descendants++;
        else if (is_refused(process->pid))
            passed_over->refused++;
        else
            result = vec_push(pids, process->pid);
    }
    return result;
}

int process_query_run(const struct process_query *query, number_list *pids,
                      struct passed_over *passed_over)
{
    struct process_listing table = {0};
    int result = read_table(&table);

    *passed_over = (struct passed_over){0};
    if (result == 0)
        result = choose(query, &table, pids, passed_over);
    vec_free(&table.list);
    id_map_free(&table.index_of_pid);
    return result ? -ENOMEM : 0;
}

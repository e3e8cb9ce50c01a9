#include "profiler/source/proc/proc_scan.h"

#include "os/maps.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/perf/counters.h"

static struct record record_about(enum record_kind kind, int32_t pid, int32_t tid)
{
    return (struct record){.kind = kind, .event = NO_ID, .pid = pid, .tid = tid, .cpu = -1};
}

int proc_scan_name(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error)
{
    struct record record = record_about(RECORD_NAME, pid, tid);
    char name[80];

    if (procfs_text(name, sizeof(name), "/proc/%d/task/%d/comm", pid, tid))
        return 0;
    record.name.text = name;
    return scan->handle(scan->context, &record, error);
}

static int scan_mappings(struct proc_scan *scan, int32_t pid, int32_t tid, bool *found,
                         struct error *error)
{
    struct record record = record_about(RECORD_MAP, pid, tid);
    FILE *file = procfs_open("/proc/%d/task/%d/maps", pid, tid);
    char *line = NULL;
    size_t capacity = 0;
    int result = 0;

    if (!file) {
        *found = errno == EACCES || errno == EPERM;
        scan->unreadable += *found;
        return 0;
    }
    while (result == 0 && getline(&line, &capacity, file) > 0) {
        struct maps_line mapping;

        *found = true;
        if (!maps_parse(line, &mapping) || !mapping.executable)
            continue;
        record.map = (struct record_map){
            .start = mapping.start,
            .length = mapping.end - mapping.start,
            .file_offset = mapping.file_offset,
            .path = mapping.path[0] ? mapping.path : "//anon",
            .executable = true,
            .device_major = mapping.device_major,
            .device_minor = mapping.device_minor,
            .inode = mapping.inode,
        };
        result = scan->handle(scan->context, &record, error);
    }
    free(line);
    fclose(file);
    return result;
}

int proc_scan_mappings(struct proc_scan *scan, int32_t pid, int32_t tid, struct error *error)
{
    bool found = false;

    return scan_mappings(scan, pid, tid, &found, error);
}

static int32_t id_from(const char *text)
{
    return (int32_t)strtol(text, NULL, 10);
}

static int scan_process(struct proc_scan *scan, int32_t pid, struct error *error)
{
    struct names tids;
    bool mapped = false;
    int result = procfs_list(&tids, "/proc/%d/task", pid) == -ENOMEM ? error_no_memory(error) : 0;

    vec_for_each(tid, &tids.list) {
        if (result == 0)
            result = proc_scan_name(scan, pid, id_from(*tid), error);
        /* A first thread that has exited shows no mappings; any other has them all. */
        if (result == 0 && !mapped)
            result = scan_mappings(scan, pid, id_from(*tid), &mapped, error);
    }
    names_free(&tids);
    return result;
}

static int32_t process_of(int32_t tid)
{
    struct task_status status;

    return task_status_read(tid, &status) ? tid : status.pid;
}

static int scan_thread(struct proc_scan *scan, int32_t tid, struct error *error)
{
    int32_t pid = process_of(tid);
    int result = proc_scan_name(scan, pid, pid, error);

    if (result == 0)
        result = proc_scan_name(scan, pid, tid, error);
    return result ? result : proc_scan_mappings(scan, pid, tid, error);
}

/* A query is run again for the processes that were born while the counters were opened. */
static int scan_attached(struct proc_scan *scan, const struct scope *scope, struct error *error)
{
    number_list pids = {0};
    int result = scope_list_processes(scope, &pids) ? error_no_memory(error) : 0;

    vec_for_each(pid, &pids)
        result = result ? result : scan_process(scan, process_of(*pid), error);
    vec_free(&pids);
    return result;
}

int proc_scan_target(struct proc_scan *scan, const struct target *target, struct error *error)
{
    const struct target_spec *spec = target_spec(target);
    struct names entries = {0};
    int result = 0;

    if (spec->system_wide && procfs_is_foreign())
        return error_set(error, ENXIO, PROCFS_FOREIGN_MESSAGE);
    if (spec->system_wide && procfs_list(&entries, "/proc") == -ENOMEM)
        result = error_no_memory(error);
    vec_for_each(entry, &entries.list)
        if (result == 0 && id_from(*entry) > 0)
            result = scan_process(scan, id_from(*entry), error);
    names_free(&entries);
    if (result == 0)
        result = scan_attached(scan, target_scope(target), error);
    vec_for_each(tid, &spec->tids)
        result = result ? result : scan_thread(scan, *tid, error);
    return result;
}

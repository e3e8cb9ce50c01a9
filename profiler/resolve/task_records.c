#include "profiler/resolve/task_records.h"

#include "internal/clock.h"
#include "profiler/resolve/process_lives.h"
#include "profiler/resolve/switch_records.h"
#include "profiler/resolve/wakers.h"
#include "profiler/source/proc/proc_scan.h"
#include "symbolize/mappings.h"

#define RESCAN_INTERVAL (250 * NS_PER_MS)

int task_handle_map(struct resolver *resolver, const struct record *record, struct error *error)
{
    const struct record_map *map = &record->map;

    if (record->in_kernel || !map->executable || map->start + map->length <= map->start)
        return 0;

    struct module_request request = {
        .path = map->path,
        .identity = {.build_id_size = map->build_id_size,
                     .device_major = map->device_major,
                     .device_minor = map->device_minor,
                     .inode = map->inode,
                     .inode_generation = map->inode_generation},
        .pid = record->pid,
        .start = map->start,
        .end = map->start + map->length,
        .file_offset = map->file_offset,
        .is_from_proc = !record->time && resolver->options.search.targets_are_live,
    };
    memcpy(request.identity.build_id, map->build_id, sizeof(map->build_id));

    struct sampled_thread *thread =
        process_table_get(&resolver->processes, record->pid, record->pid);
    if (!thread || mappings_add(resolver->modules, &thread->process->space, &request))
        return error_no_memory(error);

    const struct mapping *mapping = address_space_find(&thread->process->space, map->start);
    if (python_note_mapping(resolver->python, record->pid, mapping))
        return error_no_memory(error);
    if (mapping)
        module_rest(mapping->module);
    /* This record is older than our reading of /proc, and may have replaced a newer mapping. */
    if (record->time && record->time < thread->process->mappings_time)
        thread->process->mappings_time = record->time;
    return 0;
}

int task_enter_life(struct resolver *resolver, struct process *process, uint64_t end)
{
    return process_enter_life(process, resolver->catalog,
                              since_start(resolver, process->start_time),
                              since_start(resolver, end));
}

static int handle_exec(struct resolver *resolver, struct sampled_thread *thread,
                       const struct record *record)
{
    if (task_enter_life(resolver, thread->process, record->time))
        return -ENOMEM;
    process_table_exec(&resolver->processes, thread, record->time);
    module_set_note_exec(resolver->modules, record->pid);
    python_forget(resolver->python, record->pid);
    /* Only a running thread execs. */
    if (since_start(resolver, record->time))
        waits_note_running(&resolver->waits, thread);
    sampled_thread_rename(thread, record->name.text);
    if (resolver->options.search.targets_are_live)
        process_read_arguments(thread->process);
    return 0;
}

int task_handle_name(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct sampled_thread *thread =
        process_table_get(&resolver->processes, record->pid, record->tid);

    if (!thread)
        return error_no_memory(error);
    if (record->name.by_exec)
        return handle_exec(resolver, thread, record) ? error_no_memory(error) : 0;
    sampled_thread_rename(thread, record->name.text);
    return 0;
}

static int handle_scanned(void *resolver, const struct record *record, struct error *error)
{
    return record->kind == RECORD_MAP ? task_handle_map(resolver, record, error)
                                      : task_handle_name(resolver, record, error);
}

int task_recover_mappings(struct resolver *resolver, const struct record *record,
                          struct sampled_thread *thread, struct error *error)
{
    struct proc_scan scan = {.handle = handle_scanned, .context = resolver};
    struct process *process = thread->process;
    bool stale = process->mappings_time < resolver->tracking_loss_time;

    if (!resolver->options.search.targets_are_live || thread->tid <= 0 || thread->exited)
        return 0;
    if (!stale && (record->in_kernel || record->time < process->next_rescan ||
                   address_space_find(&process->space, record->sample.ip)))
        return thread->name[0] || thread->catalog_id != NO_ID
                   ? 0
                   : proc_scan_name(&scan, process->pid, thread->tid, error);

    process->mappings_time = monotonic_ns();
    if (!stale)
        process->next_rescan = process->mappings_time + RESCAN_INTERVAL;
    int result = proc_scan_name(&scan, process->pid, thread->tid, error);
    return result ? result : proc_scan_mappings(&scan, process->pid, thread->tid, error);
}

int task_handle_fork(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct sampled_thread *thread =
        process_table_fork(&resolver->processes, record->pid, record->tid, record->fork.parent_pid,
                           record->fork.parent_tid);

    if (!thread)
        return error_no_memory(error);
    if (record->tid == record->pid)
        python_note_fork(resolver->python, record->pid, &thread->process->space);
    if (since_start(resolver, record->time)) {
        thread->wait_state = WAIT_NONE;
        thread->birth_time = record->time;
        thread->has_new_stack = record->pid != record->tid;
        if (record->pid == record->tid)
            thread->process->start_time = record->time;
    }
    return 0;
}

int task_handle_exit(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct sampled_thread *thread = process_table_find(&resolver->processes, record->tid);
    struct sampled_thread *parent =
        process_table_find(&resolver->processes, record->fork.parent_pid);

    if (record->tid == record->pid)
        python_forget(resolver->python, record->pid);
    if (record->tid == record->pid && parent)
        waker_note_exit(parent->process, record->tid, since_start(resolver, record->time));

    int result = thread && resolver->waits.are_sampled
                     ? switch_end_sampled_wait(resolver, thread, record, error)
                     : 0;

    if (thread) {
        waits_note_running(&resolver->waits, thread);
        short_threads_note_exit(&resolver->short_threads, thread, record->time);
        process_table_exit(&resolver->processes, thread);
        if (result == 0 && record->pid == record->tid &&
            task_enter_life(resolver, thread->process, record->time))
            result = error_no_memory(error);
    }
    return result;
}

#include "profiler/resolve/sweep.h"

#include <sched.h>

#include "profiler/source/proc/proc_scan.h"

/* A process's mappings are checked once they are twice as many as before, and this many more. */
#define MAPPINGS_SLACK 32

/* An exit record may have been lost, or written on a CPU that is not watched. */
static bool is_gone(const struct sampled_thread *thread)
{
    return thread->exited ||
           (thread->tid > 0 && sched_getscheduler(thread->tid) < 0 && errno == ESRCH);
}

/* Records of a thread that has just gone may still be queued, so it stays for one more sweep. */
static void drop_dead_threads(struct process_table *table)
{
    vec_for_each(slot, &table->threads) {
        struct sampled_thread *thread = *slot;
        bool was_gone = thread && thread->was_gone;

        if (!thread)
            continue;
        thread->was_gone = is_gone(thread);
        if (was_gone && thread->was_gone) {
            thread->exited = true;
            process_table_drop(table, thread);
        }
    }
}

struct mapping_check {
    const struct address_space *space;
    struct address_space current; /* those of its mappings that /proc still shows */
    bool has_any;
};

static int note_current(void *context, const struct record *record, struct error *error)
{
    struct mapping_check *check = context;
    const struct record_map *map = &record->map;

    check->has_any = true;
    for (const struct mapping *known = address_space_next(check->space, map->start, MAPPING_OF_ANY);
         known && known->start < map->start + map->length;
         known = address_space_next(check->space, known->end, MAPPING_OF_ANY))
        if (address_space_map(&check->current, known))
            return error_no_memory(error);
    return 0;
}

/*
 * No record reports munmap, so mappings pile up where code keeps moving to new addresses. A JIT
 * compiler's pages that are writable just now are dropped too, and announced again when they are
 * not.
 */
static int drop_stale_mappings(struct process *process, int32_t tid)
{
    struct address_space *space = &process->space;
    struct mapping_check check = {.space = space};
    struct proc_scan scan = {.handle = note_current, .context = &check};
    struct error ignored;
    int result = proc_scan_mappings(&scan, process->pid, tid, &ignored);

    if (!result && check.has_any) {
        process->swept_size = address_space_count(&check.current);
        if (process->swept_size < address_space_count(space)) {
            address_space_share(space, &check.current);
            space->has_lost_module = true;
        }
    }
    address_space_free(&check.current);
    return result;
}

static int check_mappings(struct process_table *table)
{
    vec_for_each(slot, &table->threads) {
        struct process *process = *slot && !(*slot)->was_gone ? (*slot)->process : NULL;

        if (process && !process->swept_size)
            process->swept_size = address_space_count(&process->space);
        if (process &&
            address_space_count(&process->space) > 2 * process->swept_size + MAPPINGS_SLACK &&
            drop_stale_mappings(process, (*slot)->tid))
            return -ENOMEM;
    }
    return 0;
}

static void mark_modules(struct process_table *table, bool *is_used)
{
    vec_for_each(slot, &table->threads) {
        struct sampled_thread *thread = *slot;

        if (thread && thread->process->space.has_lost_module)
            process_table_forget_stacks(table, thread);
        if (thread && thread->wait_state == WAIT_OPEN)
            vec_for_each(frame, &thread->wait_frames)
                is_used[module_index(frame->module)] = true;
    }

    const struct process *previous = NULL;
    vec_for_each(slot, &table->threads) {
        if (!*slot || (*slot)->process == previous)
            continue;
        previous = (*slot)->process;
        (*slot)->process->space.has_lost_module = false;
        address_space_for_each(mapping, &previous->space, MAPPING_OF_ANY)
            is_used[module_index(mapping->module)] = true;
    }
}

int sweep(struct process_table *table, struct module_set *modules, struct python *python)
{
    uint32_t limit = module_set_index_limit(modules);
    bool *is_used = calloc(limit, sizeof(*is_used));

    drop_dead_threads(table);
    if (!is_used || check_mappings(table)) {
        free(is_used);
        return -ENOMEM;
    }
    mark_modules(table, is_used);
    for (uint32_t index = 0; index < limit; index++) {
        struct module *module = is_used[index] ? NULL : module_set_evictable(modules, index);

        if (module) {
            unwinder_forget(table->unwinder, module);
            python_forget_module(python, module);
            module_set_evict(modules, module);
        }
    }
    free(is_used);
    return 0;
}

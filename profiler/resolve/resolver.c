#include "profiler/resolve/resolver.h"

#include <inttypes.h>

#include "internal/clock.h"
#include "notice/sampling.h"
#include "profiler/resolve/held_samples.h"
#include "profiler/resolve/proc_scan.h"
#include "profiler/resolve/stack_builder.h"
#include "profiler/resolve/waits.h"
#include "symbolize/unwind/rules/file_rules.h"

#define RESCAN_INTERVAL (250 * NS_PER_MS)

struct resolver {
    struct catalog *catalog;
    struct sink *sink;
    struct resolver_options options;
    struct stack_builder builder; /* holds the module set, the namer and the unwinder that we own */
    struct tasks tasks;
    struct waits waits;
    struct held_samples held;
    VEC(uint32_t) events; /* the catalog's event for each of the source's */

    uint64_t last_time;
    uint64_t tracking_loss_time; /* mappings read before it may be out of date */
    uint64_t tracking_records_lost;
    uint64_t stray_samples; /* of no known event */
};

struct resolver *resolver_new(struct catalog *catalog, struct sink *sink,
                              const struct resolver_options *options)
{
    struct resolver *resolver = calloc(1, sizeof(*resolver));

    if (!resolver)
        return NULL;
    resolver->catalog = catalog;
    resolver->sink = sink;
    resolver->options = *options;
    resolver->waits =
        (struct waits){.catalog = catalog, .sink = sink, .event = NO_ID, .earlier_location = NO_ID};

    struct stack_builder *builder = &resolver->builder;
    resolver->held.builder = builder;
    resolver->held.sink = sink;
    builder->catalog = catalog;
    builder->uncopied = options->search.targets_are_live ? &resolver->tasks.uncopied : NULL;
    builder->kernel_arch = options->kernel_arch;
    builder->modules = module_set_new(&options->search);
    builder->namer = builder->modules ? namer_new(catalog, builder->modules) : NULL;
    builder->unwinder = resolver->tasks.unwinder = unwinder_new(&file_rules);
    if (!builder->namer || !builder->unwinder) {
        resolver_free(resolver);
        return NULL;
    }
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    tasks_free(&resolver->tasks);
    held_samples_free(&resolver->held);
    stack_builder_free(&resolver->builder);
    unwinder_free(resolver->builder.unwinder);
    namer_free(resolver->builder.namer);
    module_set_free(resolver->builder.modules);
    vec_free(&resolver->events);
    free(resolver);
}

int resolver_add_event(struct resolver *resolver, uint32_t catalog_event)
{
    if (catalog_event != NO_ID && resolver->catalog->events.items[catalog_event].is_off_cpu)
        resolver->waits.event = catalog_event;
    return vec_push(&resolver->events, catalog_event);
}

void resolver_set_start_time(struct resolver *resolver, uint64_t time)
{
    resolver->options.start_time = time;
}

int resolver_expect_exec(struct resolver *resolver, int32_t pid)
{
    struct task *task = tasks_get(&resolver->tasks, pid, pid);

    if (!task)
        return -ENOMEM;
    task->in_exec = true;
    return 0;
}

static uint32_t event_of(const struct resolver *resolver, const struct record *record)
{
    return record->event < resolver->events.count ? resolver->events.items[record->event] : NO_ID;
}

static uint64_t since_start(const struct resolver *resolver, uint64_t time)
{
    uint64_t start = resolver->options.start_time;

    return start && time > start ? time - start : 0;
}

static string_id name_of(struct catalog *catalog, const struct task *task)
{
    char fallback[16];

    if (task->name[0])
        return catalog_string(catalog, task->name);
    snprintf(fallback, sizeof(fallback), ":%" PRId32, task->tid);
    return catalog_string(catalog, task->tid == 0 ? "swapper" : fallback);
}

/* NO_ID when memory runs out. */
static uint32_t thread_of(struct resolver *resolver, struct task *task)
{
    if (task->thread == NO_ID) {
        struct thread_info thread = {.pid = task->leader->tid, .tid = task->tid};

        thread.name = name_of(resolver->catalog, task);
        thread.process_name = name_of(resolver->catalog, task->leader);
        task->thread = catalog_thread(resolver->catalog, &thread);
    }
    return task->thread;
}

static int handle_map(struct resolver *resolver, const struct record *record, struct error *error)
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
    };
    memcpy(request.identity.build_id, map->build_id, sizeof(map->build_id));

    struct mapping mapping = {
        .start = request.start,
        .end = request.end,
        .file_offset = map->file_offset,
        .module = module_set_get(resolver->builder.modules, &request),
    };
    struct task *leader = tasks_get(&resolver->tasks, record->pid, record->pid);
    if (!mapping.module || !leader || address_space_map(&leader->space, &mapping))
        return error_no_memory(error);
    /* A record from before /proc was read may have covered what was found there. */
    if (record->time && record->time < leader->mappings_time)
        leader->mappings_time = record->time;
    return 0;
}

static int handle_name(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct task *task = tasks_get(&resolver->tasks, record->pid, record->tid);

    if (!task)
        return error_no_memory(error);
    if (record->name.by_exec)
        tasks_exec(&resolver->tasks, task, record->time);
    /* Only a running thread execs. */
    if (record->name.by_exec && since_start(resolver, record->time))
        waits_note_running(&resolver->waits, task);
    tasks_rename(task, record->name.text);
    return 0;
}

static int handle_scanned(void *resolver, const struct record *record, struct error *error)
{
    return record->kind == RECORD_MAP ? handle_map(resolver, record, error)
                                      : handle_name(resolver, record, error);
}

/*
 * Reads a live process's mappings again when records were lost, or when it runs where nothing is
 * known to be mapped: mremap is never announced.
 */
static int recover_mappings(struct resolver *resolver, const struct record *record,
                            struct task *task, struct error *error)
{
    struct proc_scan scan = {.handle = handle_scanned, .context = resolver};
    struct task *leader = task->leader;
    bool stale = leader->mappings_time < resolver->tracking_loss_time;

    if (!resolver->options.search.targets_are_live || task->tid <= 0 || task->exited)
        return 0;
    if (!stale && (record->in_kernel || record->time < leader->next_search ||
                   address_space_find(&leader->space, record->sample.ip)))
        return task->name[0] || task->thread != NO_ID
                   ? 0
                   : proc_scan_name(&scan, leader->tid, task->tid, error);

    leader->mappings_time = monotonic_ns();
    if (!stale)
        leader->next_search = leader->mappings_time + RESCAN_INTERVAL;
    int result = proc_scan_name(&scan, leader->tid, task->tid, error);
    return result ? result : proc_scan_mappings(&scan, leader->tid, task->tid, error);
}

static int flush_sink(struct resolver *resolver, struct error *error)
{
    return resolver->sink->flush ? resolver->sink->flush(resolver->sink, error) : 0;
}

static int bound_stack_table(struct resolver *resolver, struct error *error)
{
    size_t limit = resolver->options.max_stack_nodes;

    if (!limit || resolver->catalog->stacks.count < limit)
        return 0;

    int result = flush_sink(resolver, error);
    if (result == 0 && waits_start_stack_epoch(&resolver->waits, &resolver->tasks))
        return error_no_memory(error);
    /* Open waits alone may fill the table; an epoch for each sample would gain nothing. */
    if (resolver->catalog->stacks.count > limit / 2)
        resolver->options.max_stack_nodes = limit * 2;
    return result;
}

static int handle_sample(struct resolver *resolver, const struct record *record,
                         struct error *error)
{
    struct sample sample = {
        .period = record->sample.period,
        .event = event_of(resolver, record),
        .cpu = record->cpu,
    };
    struct stack_builder *builder = &resolver->builder;

    if (sample.event == NO_ID) {
        resolver->stray_samples++;
        return 0;
    }
    if (!resolver->options.start_time)
        resolver->options.start_time = record->time;
    sample.time = since_start(resolver, record->time);

    struct task *task = tasks_get(&resolver->tasks, record->pid, record->tid);
    int result = task ? recover_mappings(resolver, record, task, error) : error_no_memory(error);
    if (result == 0)
        result = bound_stack_table(resolver, error);
    if (result == 0)
        result = held_samples_expire(&resolver->held, sample.time, error);
    if (result < 0)
        return result;

    sample.thread = thread_of(resolver, task);
    if (sample.thread == NO_ID || stack_builder_collect(builder, record, task, &sample))
        return error_no_memory(error);
    if (sample.event == resolver->waits.event) {
        sample.stack = stack_builder_intern(builder, builder->frames.items, builder->frames.count);
        if (sample.stack == NO_ID)
            return error_no_memory(error);
        waits_open(&resolver->waits, task, &sample);
        return 0;
    }
    /* A sample can land inside the switch itself, so it does not show that a wait has ended. */
    if (task->wait_state == WAIT_UNKNOWN)
        waits_note_running(&resolver->waits, task);
    return held_samples_pass(&resolver->held, &sample, error);
}

static int end_wait(struct resolver *resolver, struct task *task, uint64_t time,
                    struct error *error)
{
    if (task->wait_state == WAIT_NONE || resolver->waits.event == NO_ID)
        return 0;
    if (task->wait_state == WAIT_UNKNOWN && !resolver->options.sees_every_switch)
        return 0;
    return waits_close(&resolver->waits, task, thread_of(resolver, task),
                       since_start(resolver, time), error);
}

static int handle_switch(struct resolver *resolver, const struct record *record,
                         struct error *error)
{
    struct task *task = tasks_find(&resolver->tasks, record->tid);

    if (!task)
        return 0;
    if (!record->context_switch.out)
        return end_wait(resolver, task, record->time, error);
    if (task->wait_state == WAIT_OPEN)
        task->wait.preempted = record->context_switch.preempted;
    else
        task->wait_state = WAIT_NONE;
    return 0;
}

static int handle_fork(struct resolver *resolver, const struct record *record, struct error *error)
{
    struct task *task = tasks_fork(&resolver->tasks, record->pid, record->tid,
                                   record->fork.parent_pid, record->fork.parent_tid);

    if (!task)
        return error_no_memory(error);
    if (since_start(resolver, record->time))
        task->wait_state = WAIT_NONE;
    return 0;
}

static void handle_exit(struct resolver *resolver, const struct record *record)
{
    struct task *task = tasks_find(&resolver->tasks, record->tid);

    if (task) {
        waits_note_running(&resolver->waits, task);
        tasks_exit(&resolver->tasks, task);
    }
}

static void handle_loss(struct resolver *resolver, const struct record *record)
{
    uint32_t event = event_of(resolver, record);

    if (event != NO_ID) {
        resolver->catalog->events.items[event].totals.lost += record->lost.count;
    } else {
        uint64_t end = record->lost.gap_end ? record->lost.gap_end : record->time;

        resolver->tracking_records_lost += record->lost.count;
        if (end > resolver->tracking_loss_time)
            resolver->tracking_loss_time = end;
    }
}

int resolver_handle(struct resolver *resolver, const struct record *record, struct error *error)
{
    if (record->time > resolver->last_time) {
        uint64_t elapsed = since_start(resolver, record->time);

        resolver->last_time = record->time;
        if (elapsed > resolver->catalog->duration)
            resolver->catalog->duration = elapsed;
    }

    module_set_advance(resolver->builder.modules, record->time);
    switch (record->kind) {
    case RECORD_SAMPLE:
        return handle_sample(resolver, record, error);
    case RECORD_MAP:
        return handle_map(resolver, record, error);
    case RECORD_NAME:
        return handle_name(resolver, record, error);
    case RECORD_FORK:
        return handle_fork(resolver, record, error);
    case RECORD_SWITCH:
        return handle_switch(resolver, record, error);
    case RECORD_EXIT:
        handle_exit(resolver, record);
        return 0;
    case RECORD_LOST:
        handle_loss(resolver, record);
        return 0;
    case RECORD_THROTTLE:
        if (event_of(resolver, record) != NO_ID)
            resolver->catalog->events.items[event_of(resolver, record)].totals.throttled++;
        return 0;
    default:
        return 0;
    }
}

int resolver_flush(struct resolver *resolver, uint64_t now, struct error *error)
{
    int result = held_samples_expire(&resolver->held, since_start(resolver, now), error);

    return result ? result : flush_sink(resolver, error);
}

bool resolver_holds_samples(const struct resolver *resolver)
{
    return resolver->held.busy_count != 0;
}

static int note_what_was_missed(struct resolver *resolver)
{
    struct notices *notices = &resolver->catalog->notices;
    int failed = 0;

    if (resolver->tracking_records_lost)
        failed |= notices_add(
            notices, NOTICE(notice_tracking_lost,
                            .detail = resolver->options.search.targets_are_live
                                          ? " (processes that still ran were read again from /proc)"
                                          : "",
                            .figures = {resolver->tracking_records_lost}));
    if (resolver->waits.broken)
        failed |= notices_add(notices,
                              NOTICE(notice_waits_left_out, .figures = {resolver->waits.broken}));
    if (resolver->stray_samples)
        failed |= notices_add(notices,
                              NOTICE(notice_stray_samples, .figures = {resolver->stray_samples}));
    return failed;
}

int resolver_finish(struct resolver *resolver, uint64_t end_time, bool with_lines,
                    struct progress *progress, struct error *error)
{
    uint64_t end = end_time ? end_time : resolver->last_time;
    int result = note_what_was_missed(resolver) ? error_no_memory(error) : 0;

    if (since_start(resolver, end) > resolver->catalog->duration)
        resolver->catalog->duration = since_start(resolver, end);
    vec_for_each(slot, &resolver->tasks.slots)
        if (result == 0 && *slot && !(*slot)->exited)
            result = end_wait(resolver, *slot, end, error);
    if (result == 0)
        result = held_samples_expire(&resolver->held, UINT64_MAX, error);
    if (result == 0)
        result = flush_sink(resolver, error);
    return result ? result : namer_finish(resolver->builder.namer, with_lines, progress, error);
}

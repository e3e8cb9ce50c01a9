#include "profiler/resolve/resolver.h"

#include "notice/sampling.h"
#include "profiler/resolve/sweep.h"
#include "profiler/resolve/switch_records.h"
#include "profiler/resolve/task_records.h"
#include "profiler/resolve/wakers.h"
#include "symbolize/unwind/rules/file_rules.h"

/* For perf.data there is no reader, and the user is told so. Returns 0 or -ENOMEM. */
static int start_python(struct resolver *resolver)
{
    const struct resolver_options *options = &resolver->options;

    if (!options->python_readers.samples && options->search.targets_are_live)
        return 0;
    resolver->python = python_new(options->python_readers, module_set_unknown(resolver->modules));
    resolver->builder.python = resolver->python;
    return resolver->python ? 0 : -ENOMEM;
}

struct resolver *resolver_new(struct catalog *catalog, struct sink *sink,
                              const struct resolver_options *options)
{
    struct resolver *resolver = calloc(1, sizeof(*resolver));

    if (!resolver)
        return NULL;
    resolver->options = *options;
    resolver->modules = module_set_new(&options->search);
    resolver->unwinder = unwinder_new(&file_rules);
    process_table_init(&resolver->processes, resolver->unwinder);
    stack_builder_init(&resolver->builder, resolver->modules, resolver->unwinder,
                       options->search.targets_are_live ? &resolver->processes : NULL,
                       options->kernel_arch);
    held_samples_init(&resolver->held, &resolver->builder);
    if (resolver->modules && resolver->unwinder && !start_python(resolver) &&
        !resolver_continue(resolver, catalog, sink))
        return resolver;
    resolver_free(resolver);
    return NULL;
}

int resolver_continue(struct resolver *resolver, struct catalog *catalog, struct sink *sink)
{
    bool is_cut = resolver->namer;

    namer_free(resolver->namer);
    resolver->namer = NULL;
    if (is_cut && sweep(&resolver->processes, resolver->modules, resolver->python))
        return -ENOMEM;
    resolver->namer = namer_new(catalog, resolver->modules);
    resolver->catalog = catalog;
    resolver->sink = sink;
    resolver->options.start_time += resolver->duration;
    resolver->tracking_records_lost = resolver->stray_samples = 0;
    resolver->follows_loss = resolver->has_loss;
    resolver->has_loss = false;
    stack_builder_begin(&resolver->builder, catalog, resolver->namer, sink);
    short_threads_init(&resolver->short_threads, catalog);
    waits_init(&resolver->waits, &resolver->builder);
    vec_for_each(event, &resolver->events)
        if (*event != NO_ID)
            waits_add_event(&resolver->waits, *event);
    vec_for_each(slot, &resolver->processes.threads) {
        if (*slot) {
            (*slot)->catalog_id = NO_ID;
            (*slot)->wait.time = 0;
            (*slot)->waker.frames.count = 0; /* their modules may have been swept */
        }
    }
    if (!resolver->namer)
        return -ENOMEM;
    /* A sink that is flushed is a file, which nobody reads before the end. */
    if (resolver->options.search.targets_are_live && sink->flush)
        namer_postpone_starts(resolver->namer);
    return resolver->is_paused ? catalog_add_mark(catalog, 0, MARK_PAUSE, "") : 0;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    process_table_free(&resolver->processes);
    held_samples_free(&resolver->held);
    stack_builder_free(&resolver->builder);
    python_free(resolver->python);
    unwinder_free(resolver->unwinder);
    namer_free(resolver->namer);
    module_set_free(resolver->modules);
    vec_free(&resolver->events);
    free(resolver);
}

int resolver_add_event(struct resolver *resolver, uint32_t catalog_event)
{
    if (catalog_event != NO_ID)
        waits_add_event(&resolver->waits, catalog_event);
    return vec_push(&resolver->events, catalog_event);
}

void resolver_set_start_time(struct resolver *resolver, uint64_t time)
{
    resolver->options.start_time = time;
}

int resolver_expect_exec(struct resolver *resolver, int32_t pid)
{
    struct sampled_thread *thread = process_table_get(&resolver->processes, pid, pid);

    if (!thread)
        return -ENOMEM;
    thread->in_exec = true;
    return 0;
}

int resolver_load_kernel(struct resolver *resolver)
{
    return module_set_load_kernel(resolver->modules);
}

static uint32_t event_of(const struct resolver *resolver, const struct record *record)
{
    return record->event < resolver->events.count ? resolver->events.items[record->event] : NO_ID;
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

    int result = held_samples_release_stacks(&resolver->held, error);
    if (result == 0)
        result = flush_sink(resolver, error);
    if (result == 0)
        catalog_start_stack_epoch(resolver->catalog);
    return result;
}

static bool is_followed(const struct resolver *resolver, int32_t tid)
{
    return tid > 0 && process_table_find(&resolver->processes, tid);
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
    if (sample.event == resolver->waits.blocking_event &&
        !is_followed(resolver, record->sample.woken_tid))
        return 0;
    if (!resolver->options.start_time)
        resolver->options.start_time = record->time;
    sample.time = since_start(resolver, record->time);

    struct sampled_thread *thread =
        process_table_get(&resolver->processes, record->pid, record->tid);
    int result =
        thread ? task_recover_mappings(resolver, record, thread, error) : error_no_memory(error);
    if (result == 0)
        result = bound_stack_table(resolver, error);
    if (result == 0)
        result = held_samples_expire(&resolver->held, sample.time, error);
    if (result < 0)
        return result;

    sample.thread = resolver_enter_thread(resolver, thread);
    if (sample.thread == NO_ID || stack_builder_collect(builder, record, thread, &sample))
        return error_no_memory(error);
    if (sample.event == resolver->waits.event)
        return waits_open(&resolver->waits, thread, &sample, record->sample.is_snapshot)
                   ? error_no_memory(error)
                   : 0;
    waits_note_sample(&resolver->waits, thread, &sample);
    if (sample.event == resolver->waits.blocking_event)
        return waker_note(
                   &process_table_find(&resolver->processes, record->sample.woken_tid)->waker,
                   builder, thread, &sample, record->sample.in_interrupt)
                   ? error_no_memory(error)
                   : 0;
    short_threads_note_sample(&resolver->short_threads, thread, &sample);
    return held_samples_pass(&resolver->held, &sample, error);
}

static void handle_loss(struct resolver *resolver, const struct record *record)
{
    uint32_t event = event_of(resolver, record);

    resolver->has_loss |= record->lost.count != 0;
    if (event != NO_ID) {
        resolver->catalog->events.items[event].totals.lost += record->lost.count;
    } else {
        uint64_t end = record->lost.gap_end ? record->lost.gap_end : record->time;

        resolver->tracking_records_lost += record->lost.count;
        if (end > resolver->tracking_loss_time)
            resolver->tracking_loss_time = end;
    }
}

static void advance(struct resolver *resolver, uint64_t time)
{
    if (time <= resolver->last_time)
        return;
    resolver->last_time = time;
    if (since_start(resolver, time) > resolver->catalog->duration)
        resolver->catalog->duration = since_start(resolver, time);
}

int resolver_handle(struct resolver *resolver, const struct record *record, struct error *error)
{
    /* A thread that was being forked as sampling was paused may have kept its counter running. */
    if (resolver->is_paused && record->time >= resolver->pause_time &&
        (record->kind == RECORD_SAMPLE || record->kind == RECORD_SWITCH))
        return 0;
    advance(resolver, record->time);
    module_set_advance(resolver->modules, record->time);
    switch (record->kind) {
    case RECORD_SAMPLE:
        return handle_sample(resolver, record, error);
    case RECORD_MAP:
        return task_handle_map(resolver, record, error);
    case RECORD_NAME:
        return task_handle_name(resolver, record, error);
    case RECORD_FORK:
        return task_handle_fork(resolver, record, error);
    case RECORD_SWITCH:
        return switch_handle(resolver, record, error);
    case RECORD_EXIT:
        return task_handle_exit(resolver, record, error);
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

    if (result == 0 && namer_catch_up(resolver->namer))
        return error_no_memory(error);
    return result ? result : flush_sink(resolver, error);
}

bool resolver_holds_samples(const struct resolver *resolver)
{
    return !held_samples_are_none(&resolver->held);
}

bool resolver_has_wanted_chain(const struct resolver *resolver)
{
    return resolver->builder.has_wanted_chain;
}

/* A thread's return goes unseen only if the record is lost, or that CPU's counter is not on. */
static const struct notice_kind *why_waits_broke(const struct resolver *resolver)
{
    if (resolver->options.leaves_out_cpus)
        return &notice_waits_ended_elsewhere;
    return resolver->has_loss || resolver->follows_loss ? &notice_wait_ends_lost
                                                        : &notice_waits_ended_at_switch;
}

static int note_what_was_missed(struct resolver *resolver)
{
    struct notices *notices = &resolver->catalog->notices;
    int failed = short_threads_report(&resolver->short_threads, resolver->catalog);

    if (resolver->tracking_records_lost)
        failed |= notices_add(
            notices, NOTICE(notice_tracking_lost,
                            .detail = resolver->options.search.targets_are_live
                                          ? " (processes that still ran were read again from /proc)"
                                          : "",
                            .figures = {resolver->tracking_records_lost}));
    if (resolver->waits.broken)
        failed |= notices_add(
            notices, NOTICE(*why_waits_broke(resolver), .figures = {resolver->waits.broken}));
    failed |= waits_report(&resolver->waits, resolver->catalog);
    if (resolver->stray_samples)
        failed |= notices_add(notices,
                              NOTICE(notice_stray_samples, .figures = {resolver->stray_samples}));
    return failed;
}

int resolver_mark(struct resolver *resolver, uint64_t time, enum mark_kind kind, const char *text,
                  struct error *error)
{
    int result = kind == MARK_PAUSE ? switch_pass_all_waits(resolver, time, error) : 0;

    advance(resolver, time);
    if (kind != MARK_TEXT) {
        resolver->is_paused = kind == MARK_PAUSE;
        resolver->pause_time = time;
        /* No switches are seen during a pause, so each thread is then as unknown as at the start.
         */
        resolver->waits.unknown_since = since_start(resolver, time);
        vec_for_each(slot, &resolver->processes.threads)
            if (*slot)
                waits_forget(*slot);
    }
    if (result == 0 && catalog_add_mark(resolver->catalog, since_start(resolver, time), kind, text))
        return error_no_memory(error);
    return result;
}

int resolver_seal(struct resolver *resolver, uint64_t end_time, struct error *error)
{
    uint64_t end = end_time ? end_time : resolver->last_time;
    int result = note_what_was_missed(resolver) ? error_no_memory(error) : 0;

    resolver->duration = since_start(resolver, end);
    if (resolver->duration > resolver->catalog->duration)
        resolver->catalog->duration = resolver->duration;
    if (result == 0)
        result = switch_pass_all_waits(resolver, end, error);
    if (result == 0)
        result = held_samples_expire(&resolver->held, UINT64_MAX, error);
    vec_for_each(slot, &resolver->processes.threads)
        if (result == 0 && *slot && !(*slot)->exited &&
            task_enter_life(resolver, (*slot)->process, 0))
            result = error_no_memory(error);
    if (result == 0 && python_end_recording(resolver->python, &resolver->catalog->notices))
        result = error_no_memory(error);
    return result ? result : flush_sink(resolver, error);
}

int resolver_name(struct resolver *resolver, bool with_lines, struct progress *progress,
                  struct error *error)
{
    return namer_finish(resolver->namer, with_lines, progress, error);
}

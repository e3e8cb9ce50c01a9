#include "profiler/capture/capture.h"

#include <poll.h>
#include <unistd.h>

#include "notice/sampling.h"
#include "profiler/capture/captured_event.h"
#include "profiler/capture/chain_choice.h"
#include "profiler/capture/choose_source.h"
#include "profiler/capture/facts.h"
#include "profiler/capture/left_out.h"
#include "profiler/capture/pending_marks.h"
#include "profiler/capture/priority.h"
#include "profiler/capture/shared_work.h"
#include "profiler/capture/starvation.h"
#include "profiler/capture/watcher.h"
#include "profiler/resolve/resolver.h"
#include "profiler/source/proc/proc_scan.h"

/* Together with the source's latency, this keeps what a killed recorder loses under a second. */
#define FLUSH_INTERVAL (500 * NS_PER_MS)
#define TIMES_INTERVAL_MAX (10 * NS_PER_SECOND)
#define STEP_WORK (50 * NS_PER_MS)
#define STEP_WAIT (100 * NS_PER_MS)

/* Up to this rate, waking ten times a second costs more than the samples do. */
#define RELAXED_FREQUENCY 100
#define RELAXED_FLUSH_INTERVAL (5 * NS_PER_SECOND)
#define RELAXED_STEP_WAIT NS_PER_SECOND

#define BYTES_PER_STACK_NODE 32 /* with its index, just after that has grown */
#define MIB ((uint64_t)1 << 20)

struct capture {
    struct module_search search;
    struct target *target;
    struct source *source;
    struct watcher *watcher; /* NULL unless sampling is under way */
    struct resolver *resolver;
    struct python_readers python_readers;
    VEC(struct captured_event) events;
    struct chain_choice chain_choice;
    struct left_out left_out;
    struct starvation starvation;
    uint64_t next_look; /* for those two */
    uint64_t launch_time;
    struct pending_marks marks;
    bool is_paused;
    int wake_fd;
    uint64_t wake_time;
    bool is_relaxed;
    struct priority priority;
    struct shared_work *shared_work; /* NULL unless a crew may help */

    struct catalog *catalog;
    uint64_t start_time; /* of the current recording */
    uint64_t cut_time;   /* 0 unless a cut is under way */
    struct record record;
    bool has_been_cut;
    bool holds_record; /* it came after the cut, and waits for the next recording */
    uint64_t next_flush, next_times;
    bool has_unflushed;
};

/* A share of the machine's memory, so that the same defaults suit a board and a server. */
static size_t memory_budget(uint64_t least, uint64_t most)
{
    uint64_t budget = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 64;

    return (size_t)(budget < least ? least : budget > most ? most : budget);
}

static bool samples_sparsely(const struct source *source)
{
    vec_for_each(event, &source->events)
        if (!event->only_tracks && (!event->frequency || event->frequency > RELAXED_FREQUENCY))
            return false;
    return true;
}

int capture_open(const struct capture_options *options, struct target *target,
                 struct capture **capture, struct error *error)
{
    struct python_readers readers = {0};
    struct source *source;
    int result = choose_source(options->sampling, target, memory_budget(4 * MIB, 32 * MIB), &source,
                               &readers, error);

    if (result == 0)
        result = capture_new(source, &options->search, target, capture, error);
    if (result < 0) {
        python_readers_free(&readers);
        return result;
    }
    (*capture)->python_readers = readers;
    (*capture)->is_relaxed = options->runs_for_long && samples_sparsely(source);
    return 0;
}

int capture_new(struct source *source, const struct module_search *search, struct target *target,
                struct capture **capture, struct error *error)
{
    struct capture *made = malloc(sizeof(*made));
    uint32_t next_id = 0;

    if (!made) {
        source->ops->free(source);
        return error_no_memory(error);
    }
    *made = (struct capture){.search = *search, .target = target, .source = source, .wake_fd = -1};
    made->search.targets_are_live = made->search.kernel_is_ours = true;
    vec_for_each(event, &source->events) {
        struct captured_event captured = {.id = event->only_tracks ? NO_ID : next_id++};

        if (vec_push(&made->events, captured)) {
            capture_free(made);
            return error_no_memory(error);
        }
    }
    *capture = made;
    return 0;
}

struct catalog *capture_new_catalog(const struct capture *capture)
{
    struct catalog *catalog = catalog_new();

    if (catalog && facts_describe_source(catalog, capture->source, target_spec(capture->target),
                                         capture->start_time) == 0)
        return catalog;
    catalog_free(catalog);
    return NULL;
}

static bool leaves_out_cpus(const struct target *target)
{
    return cpus_count(&target_scope(target)->cpus) < (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

static int start_resolver(struct capture *capture, struct sink *sink)
{
    const struct source_promises *promises = &capture->source->promises;
    struct resolver_options options = {
        .kernel_arch = promises->register_arch,
        .search = capture->search,
        .python_readers = capture->python_readers,
        .sees_every_switch = promises->every_switch,
        .leaves_out_cpus = leaves_out_cpus(capture->target),
        .max_stack_nodes = memory_budget(2 * MIB, 12 * MIB) / BYTES_PER_STACK_NODE,
    };
    int32_t command = target_command_pid(capture->target);

    capture->resolver = resolver_new(capture->catalog, sink, &options);
    if (!capture->resolver)
        return -ENOMEM;
    vec_for_each(event, &capture->events)
        if (resolver_add_event(capture->resolver, event->id))
            return -ENOMEM;
    /* Later, this would keep us from reading the command's new stacks for up to 0.1 s. */
    if (command && promises->has_kernel_frames && resolver_load_kernel(capture->resolver))
        return -ENOMEM;
    return command ? resolver_expect_exec(capture->resolver, command) : 0;
}

static int handle_scanned(void *resolver, const struct record *record, struct error *error)
{
    return resolver_handle(resolver, record, error);
}

/* The source has started, so whatever changes during the scan follows it as records. */
static int scan_running_tasks(struct capture *capture, struct error *error)
{
    struct proc_scan scan = {.handle = handle_scanned, .context = capture->resolver};
    int result = proc_scan_target(&scan, capture->target, error);

    if (result == 0 && scan.unreadable &&
        notices_add(&capture->source->notices,
                    NOTICE(notice_mappings_unreadable, .figures = {scan.unreadable})))
        return error_no_memory(error);
    return result;
}

void capture_restore_priority(struct capture *capture)
{
    priority_restore(&capture->priority);
}

static record_taker take_records;

static int start_crew(struct capture *capture)
{
    if (capture->priority.is_raised || !capture->source->ops->catch_up ||
        samples_sparsely(capture->source))
        return 0;
    capture->shared_work = shared_work_new(capture->source, take_records, capture);
    return capture->shared_work ? 0 : -ENOMEM;
}

static void end_crew(struct capture *capture)
{
    shared_work_free(capture->shared_work);
    capture->shared_work = NULL;
}

int capture_start(struct capture *capture, struct catalog *catalog, struct sink *sink,
                  struct error *error)
{
    struct source *source = capture->source;
    uint64_t delay = target_spec(capture->target)->delay;

    capture->catalog = catalog;
    priority_raise(&capture->priority);
    if (start_resolver(capture, sink))
        return error_no_memory(error);

    int result = source->ops->start(source, error);
    if (result == 0)
        result = scan_running_tasks(capture, error);
    if (result == 0 && (notices_add_all(&catalog->notices, &source->notices) ||
                        left_out_find(&capture->left_out, target_scope(capture->target))))
        result = error_no_memory(error);
    if (result == 0 && start_crew(capture))
        result = error_no_memory(error);
    starvation_begin(&capture->starvation, target_scope(capture->target));
    capture->launch_time = monotonic_ns();
    capture->start_time = capture->launch_time + delay;
    resolver_set_start_time(capture->resolver, capture->start_time);
    if (result == 0 && facts_describe_start(catalog, capture->start_time))
        result = error_no_memory(error);
    capture->is_paused = target_spec(capture->target)->starts_paused;
    if (result == 0 && capture->is_paused)
        result = resolver_mark(capture->resolver, capture->launch_time, MARK_PAUSE, "", error);
    /* Before the command runs, so that `-a -- COMMAND` sees its first instruction. */
    if (result == 0 && !delay && !capture->is_paused)
        result = source->ops->enable(source, error);
    if (result == 0)
        result = target_start(capture->target, error);
    capture->next_flush = monotonic_ns() + FLUSH_INTERVAL;
    capture->has_unflushed = true;
    return result ? result
                  : watcher_start(capture->target, source,
                                  capture->is_relaxed ? RELAXED_STEP_WAIT : STEP_WAIT,
                                  &capture->watcher, error);
}

/* So that a multiplexed event is also scaled in `top`, and in the file of a killed recorder. */
static void refresh_times(struct capture *capture, uint64_t now)
{
    struct source *source = capture->source;
    uint64_t interval = now > capture->start_time ? now - capture->start_time : 0;
    struct source_totals totals;
    struct error ignored;

    if (now < capture->next_times || capture->cut_time)
        return;
    capture->next_times = now + (interval < TIMES_INTERVAL_MAX ? interval : TIMES_INTERVAL_MAX);
    for (uint32_t i = 0; i < capture->events.count; i++) {
        const struct captured_event *event = &capture->events.items[i];

        if (source->events.items[i].may_take_turns &&
            !source->ops->read_totals(source, i, &totals, &ignored))
            capture->catalog->events.items[event->id].totals.times =
                captured_event_times(event, &totals.times);
    }
}

static int flush_if_due(struct capture *capture, struct error *error)
{
    uint64_t now = monotonic_ns();

    /* At longer and longer intervals, so that a long run pays next to nothing for it. */
    if (now >= capture->next_look) {
        left_out_update(&capture->left_out);
        starvation_look(&capture->starvation);
        capture->next_look = now + (now - capture->launch_time) / 2;
    }
    if (now < capture->next_flush ||
        (!capture->has_unflushed && !resolver_holds_samples(capture->resolver)))
        return 0;
    capture->has_unflushed = false;
    capture->next_flush = now + (capture->is_relaxed ? RELAXED_FLUSH_INTERVAL : FLUSH_INTERVAL);
    refresh_times(capture, now);
    return resolver_flush(capture->resolver, now, error);
}

static int choose_chains(struct capture *capture, uint64_t now, struct error *error)
{
    struct source *source = capture->source;
    struct chain_choice *choice = &capture->chain_choice;

    if (!source->ops->take_chains ||
        !chain_choice_update(choice, resolver_has_wanted_chain(capture->resolver), now))
        return 0;
    return source->ops->take_chains(source, choice->state != CHAIN_DROPPED, error);
}

/* Reaching a cut or a mark relies on SOURCE_LATENCY. */
static bool may_relax(const struct capture *capture)
{
    return capture->is_relaxed && !capture->cut_time && !capture->marks.list.count;
}

static void set_pace(struct capture *capture)
{
    if (capture->source->ops->relax)
        capture->source->ops->relax(capture->source, may_relax(capture));
}

/* Enters the marks from before `time`, but none that belongs to the next recording. */
static int enter_marks(struct capture *capture, uint64_t time, struct error *error)
{
    if (capture->cut_time && time > capture->cut_time)
        time = capture->cut_time;

    int count = pending_marks_enter(&capture->marks, time, capture->resolver, error);
    capture->has_unflushed |= count != 0;
    return count < 0 ? count : 0;
}

static int queue_mark(struct capture *capture, uint64_t time, enum mark_kind kind, const char *text,
                      struct error *error)
{
    if (pending_marks_add(&capture->marks, time, kind, text))
        return error_no_memory(error);
    set_pace(capture);
    return 0;
}

int capture_mark(struct capture *capture, const char *text, struct error *error)
{
    return queue_mark(capture, monotonic_ns(), MARK_TEXT, text, error);
}

int capture_pause(struct capture *capture, bool is_paused, struct error *error)
{
    uint64_t before = monotonic_ns();

    if (is_paused == capture->is_paused)
        return 0;
    capture->is_paused = is_paused;

    /* The marks enclose every sample: one is timed before the switch, the other after it. */
    int result = watcher_pause(capture->watcher, is_paused, error);
    return result ? result
                  : queue_mark(capture, is_paused ? monotonic_ns() : before,
                               is_paused ? MARK_PAUSE : MARK_RESUME, "", error);
}

bool capture_is_paused(const struct capture *capture)
{
    return capture->is_paused;
}

void capture_wake_on(struct capture *capture, int fd)
{
    capture->wake_fd = fd;
}

/* Passes on one record. Returns an enum source_status, or a negative errno. */
static int take_record(struct capture *capture, struct error *error)
{
    struct source *source = capture->source;
    struct record *record = &capture->record;
    int status = capture->holds_record ? SOURCE_RECORD : source->ops->next(source, record, error);

    if (status != SOURCE_RECORD)
        return status;
    capture->holds_record = capture->cut_time && record->time >= capture->cut_time;
    if (capture->holds_record)
        return SOURCE_IDLE;
    if (record->kind == RECORD_LOST && !record->lost.by_queue &&
        record->event < capture->events.count)
        capture->events.items[record->event].known_loss += record->lost.count;
    capture->has_unflushed = true;
    chain_choice_note(&capture->chain_choice, record);

    int result = capture->marks.list.count ? enter_marks(capture, record->time, error) : 0;
    if (result == 0)
        result = resolver_handle(capture->resolver, record, error);
    return result < 0 ? result : SOURCE_RECORD;
}

void capture_wake_at(struct capture *capture, uint64_t time)
{
    capture->wake_time = time;
}

static int take_records(void *capture, uint64_t deadline, struct error *error)
{
    int status;

    do
        status = take_record(capture, error);
    while (status == SOURCE_RECORD && monotonic_ns() < deadline);
    return status;
}

/* A crew at work takes the records, and so they do not end the wait. */
static void await_work(struct capture *capture, bool has_help)
{
    struct pollfd watched[] = {{.fd = has_help ? -1 : capture->source->ready_fd, .events = POLLIN},
                               {.fd = capture->wake_fd, .events = POLLIN}};
    uint64_t wait = may_relax(capture) ? RELAXED_STEP_WAIT : STEP_WAIT;
    uint64_t now = monotonic_ns();

    if (capture->wake_time && capture->wake_time < now + wait)
        wait = capture->wake_time > now ? capture->wake_time - now : 0;
    shared_work_leave(capture->shared_work);
    poll(watched, ARRAY_COUNT(watched), (int)(wait / NS_PER_MS) + 1);
    shared_work_return(capture->shared_work);
}

int capture_step(struct capture *capture, struct error *error)
{
    int failure = shared_work_failure(capture->shared_work, error);

    if (failure)
        return failure;
    set_pace(capture);

    bool has_help = shared_work_has_help(capture->shared_work);
    uint64_t began = monotonic_ns();
    int status = take_records(capture, began + (has_help ? CROWDED_WORK : STEP_WORK), error);
    if (status < 0)
        return status;
    if (notices_add_all(&capture->catalog->notices, &capture->source->notices))
        return error_no_memory(error);
    if (status == SOURCE_END) {
        if (capture->cut_time && capture->cut_time < watcher_end_time(capture->watcher))
            return CAPTURE_AT_CUT;
        capture->cut_time = 0;
        return CAPTURE_ENDED;
    }
    if (capture->holds_record ||
        (status == SOURCE_IDLE && capture->cut_time && began > capture->cut_time + SOURCE_LATENCY))
        return CAPTURE_AT_CUT;

    int result = status == SOURCE_IDLE && began > SOURCE_LATENCY
                     ? enter_marks(capture, began - SOURCE_LATENCY, error)
                     : 0;
    if (result == 0)
        result = choose_chains(capture, began, error);
    if (result == 0)
        result = flush_if_due(capture, error);
    if (result == 0 && (status == SOURCE_IDLE || has_help))
        await_work(capture, has_help);
    return result < 0 ? result : CAPTURE_RUNNING;
}

static int read_totals(struct capture *capture, struct error *error)
{
    struct source *source = capture->source;
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < capture->events.count; i++)
        result = source->ops->read_totals(source, i, &capture->events.items[i].at_end, error);
    return result;
}

int capture_cut(struct capture *capture, struct error *error)
{
    if (capture->cut_time)
        return 0;
    capture->cut_time = monotonic_ns();
    set_pace(capture);
    return read_totals(capture, error);
}

void capture_stop(struct capture *capture)
{
    watcher_stop(capture->watcher);
}

static int end_sampling(struct capture *capture, uint64_t *end_time, struct error *error)
{
    int result = watcher_finish(capture->watcher, end_time, error);
    struct error warning;

    capture->watcher = NULL;
    end_crew(capture);
    capture_restore_priority(capture);
    if (result == 0 && target_take_warning(capture->target, &warning) &&
        notices_add(&capture->catalog->notices,
                    NOTICE(notice_target_warning, .detail = warning.message)))
        return error_no_memory(error);
    return result ? result : read_totals(capture, error);
}

static int explain_gaps(struct capture *capture, uint64_t end_time)
{
    struct catalog *catalog = capture->catalog;
    struct notices *notices = &catalog->notices;
    uint64_t start_time = capture->start_time;

    if (notices_add_all(notices, &capture->source->notices))
        return -ENOMEM;
    if (end_time > start_time || capture->has_been_cut) {
        uint64_t duration = end_time > start_time ? end_time - start_time : 0;

        capture->start_time += duration;
        catalog->paused = catalog_paused_time(catalog, 0, duration);
        if (starvation_report(&capture->starvation, duration, end_time, catalog))
            return -ENOMEM;
        if (duration && catalog->paused == duration)
            return notices_add(notices, NOTICE(notice_always_paused, .subject = NULL));
        return left_out_report(&capture->left_out, duration, notices);
    }
    return notices_add(notices,
                       NOTICE(notice_ended_before_delay,
                              .figures = {(end_time - capture->launch_time) / NS_PER_MS,
                                          (start_time - capture->launch_time) / NS_PER_MS}));
}

int capture_seal(struct capture *capture, struct error *error)
{
    uint64_t end_time = capture->cut_time;
    int result = end_time ? 0 : end_sampling(capture, &end_time, error);

    capture->has_been_cut |= capture->cut_time != 0;
    if (result == 0)
        result = enter_marks(capture, end_time, error);
    for (uint32_t i = 0; result == 0 && i < capture->events.count; i++)
        result = captured_event_enter_totals(&capture->events.items[i], i, capture->catalog,
                                             capture->resolver, error);
    if (result < 0)
        return result;
    if (explain_gaps(capture, end_time) ||
        notices_add_all(&capture->catalog->notices, &capture->source->span_notices))
        return error_no_memory(error);
    /* Memory peaks while DWARF is read, so the source's buffers are given back first. */
    if (!capture->watcher) {
        capture->source->ops->free(capture->source);
        capture->source = NULL;
    }
    return resolver_seal(capture->resolver, end_time, error);
}

int capture_name(struct capture *capture, bool with_lines, struct progress *progress,
                 struct error *error)
{
    return resolver_name(capture->resolver, with_lines, progress, error);
}

int capture_continue(struct capture *capture, struct catalog *catalog, struct sink *sink,
                     struct error *error)
{
    capture->catalog = catalog;
    capture->cut_time = capture->next_times = 0;
    capture->has_unflushed = true;
    return resolver_continue(capture->resolver, catalog, sink) ? error_no_memory(error) : 0;
}

void capture_free(struct capture *capture)
{
    struct error ignored;
    uint64_t end_time;

    if (!capture)
        return;
    if (capture->watcher)
        watcher_finish(capture->watcher, &end_time, &ignored);
    end_crew(capture);
    capture_restore_priority(capture);
    if (capture->source)
        capture->source->ops->free(capture->source);
    resolver_free(capture->resolver);
    python_readers_free(&capture->python_readers);
    pending_marks_free(&capture->marks);
    left_out_free(&capture->left_out);
    vec_free(&capture->events);
    free(capture);
}

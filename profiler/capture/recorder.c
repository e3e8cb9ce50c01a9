#include "profiler/capture/recorder.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "internal/clock.h"
#include "notice/sampling.h"
#include "profiler/capture/facts.h"
#include "profiler/resolve/proc_scan.h"
#include "profiler/resolve/resolver.h"
#include "profiler/source/rings/watcher.h"

/* With the drain thread's own delay, a kill costs less than the last second. */
#define FLUSH_INTERVAL (500 * NS_PER_MS)
#define MIB ((uint64_t)1 << 20)

struct recorded_event {
    uint32_t id;             /* in the catalog; NO_ID for the tracking event */
    uint64_t announced_loss; /* what the kernel's LOST records have said */
};

struct recorder {
    struct module_search search;
    struct catalog *catalog;
    struct target *target;
    struct sampler *sampler;
    struct record_decoder *decoder;
    struct drain *drain;
    struct watcher watcher;
    struct resolver *resolver;
    struct sink *sink;
    VEC(struct recorded_event) events; /* beside the sampler's */
    uint64_t clock_offset;             /* from a record's time to ours; it may wrap around */
    uint64_t next_flush;
    bool has_unflushed;
    int usual_nice;
};

/* A share of the machine's memory, so that the same defaults suit a board and a server. */
static size_t memory_budget(unsigned share, uint64_t least, uint64_t most)
{
    uint64_t budget = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / share;

    return (size_t)(budget < least ? least : budget > most ? most : budget);
}

static size_t queue_bytes(void)
{
    return memory_budget(64, 4 * MIB, 32 * MIB);
}

static size_t max_stack_nodes(void)
{
    const size_t bytes_per_node = 32; /* with its index, just after that has grown */

    return memory_budget(64, 2 * MIB, 12 * MIB) / bytes_per_node;
}

static int add_event(struct recorder *recorder, const struct sampler_event *event)
{
    struct catalog *catalog = recorder->catalog;
    struct recorded_event live = {.id = NO_ID};
    uint32_t index = (uint32_t)recorder->events.count;

    if (event->role != SAMPLER_TRACKING) {
        struct event_info info = {
            .name = catalog_string(catalog, event->name),
            .unit = catalog_string(catalog, event->unit),
            .frequency = event->attr.freq ? event->attr.sample_freq : 0,
            .period = event->attr.freq ? 0 : event->attr.sample_period,
            .user_only = event->attr.exclude_kernel,
            .is_off_cpu = event->role == SAMPLER_OFF_CPU,
        };

        live.id = catalog_event(catalog, &info);
        if (live.id == NO_ID)
            return -ENOMEM;
    }
    if (vec_push(&recorder->events, live) ||
        record_decoder_add_event(recorder->decoder, &event->attr))
        return -ENOMEM;
    vec_for_each(id, &event->ids)
        if (record_decoder_add_id(recorder->decoder, index, *id))
            return -ENOMEM;
    return 0;
}

static int add_events(struct recorder *recorder, struct error *error)
{
    vec_for_each(event, &recorder->sampler->events)
        if (add_event(recorder, event))
            return error_no_memory(error);
    return 0;
}

int recorder_open(const struct recorder_options *options, struct target *target,
                  struct catalog *catalog, struct recorder **recorder, struct error *error)
{
    struct recorder *opened = calloc(1, sizeof(*opened));

    if (!opened)
        return error_no_memory(error);
    opened->search = options->search;
    opened->search.targets_are_live = opened->search.kernel_is_ours = true;
    opened->catalog = catalog;
    opened->target = target;
    opened->decoder = record_decoder_new();

    int result =
        !opened->decoder || facts_describe(catalog, target_spec(target))
            ? error_no_memory(error)
            : sampler_open(&options->sampling, target, &catalog->notices, &opened->sampler, error);
    if (result == 0)
        result = add_events(opened, error);
    if (result == 0 && facts_describe_rings(catalog, opened->sampler))
        result = error_no_memory(error);
    if (result < 0)
        recorder_free(opened);
    else
        *recorder = opened;
    return result;
}

/* A 32-bit pmcprof may run on a 64-bit kernel, whose order the registers come in. */
static enum arch kernel_arch(void)
{
    struct utsname system = {0};

    uname(&system);
    if (strcmp(system.machine, "aarch64") == 0 || strcmp(system.machine, "armv8l") == 0)
        return ARCH_AARCH64;
    if (strcmp(system.machine, "x86_64") == 0)
        return ARCH_X86_64;
    return ARCH_HOST;
}

static int start_resolver(struct recorder *recorder, struct error *error)
{
    const struct target_spec *spec = target_spec(recorder->target);
    struct resolver_options options = {
        .kernel_arch = kernel_arch(),
        .search = recorder->search,
        .sees_every_switch = !spec->cpu_list && !spec->tids.count,
        .max_stack_nodes = max_stack_nodes(),
    };

    recorder->resolver = resolver_new(recorder->catalog, recorder->sink, &options);
    if (!recorder->resolver)
        return error_no_memory(error);
    vec_for_each(event, &recorder->events)
        if (resolver_add_event(recorder->resolver, event->id))
            return error_no_memory(error);
    if (spec->command &&
        resolver_expect_exec(recorder->resolver, target_command_pid(recorder->target)))
        return error_no_memory(error);
    return 0;
}

static int start_drain(struct recorder *recorder, struct error *error)
{
    VEC(struct drain_ring) rings = {0};
    int result = 0;

    vec_for_each(ring, &recorder->sampler->rings)
        result |= vec_push(&rings, (struct drain_ring){ring->base, ring->data_size, ring->fd});
    result = result ? error_no_memory(error)
                    : drain_start(rings.items, rings.count, recorder->decoder, queue_bytes(),
                                  &recorder->drain, error);
    vec_free(&rings);
    return result;
}

static int handle_scanned(void *resolver, const struct record *record, struct error *error)
{
    return resolver_handle(resolver, record, error);
}

/* Tracking is already on, so whatever changes during the scan follows it as records. */
static int scan_running_tasks(struct recorder *recorder, struct error *error)
{
    struct proc_scan scan = {.handle = handle_scanned, .context = recorder->resolver};
    int result = proc_scan_target(&scan, target_spec(recorder->target), error);

    if (result == 0 && scan.unreadable &&
        notices_add(&recorder->catalog->notices,
                    NOTICE(notice_mappings_unreadable, .figures = {scan.unreadable})))
        return error_no_memory(error);
    return result;
}

/*
 * Among a hundred busy threads a CPU, an equal share is too little to keep up. This sets the
 * calling thread, and those it starts; a launched command was forked earlier. It takes privilege,
 * and without that any loss is counted as usual.
 */
static void outrank_the_target(struct recorder *recorder)
{
    recorder->usual_nice = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

int recorder_start(struct recorder *recorder, struct sink *sink, struct error *error)
{
    recorder->sink = sink;
    recorder->clock_offset = proc_clock_offset();
    outrank_the_target(recorder);

    int result = start_resolver(recorder, error);
    if (result == 0)
        result = start_drain(recorder, error);
    if (result == 0)
        result = scan_running_tasks(recorder, error);
    if (result < 0)
        return result;

    uint64_t delay = target_spec(recorder->target)->delay;
    resolver_set_start_time(recorder->resolver, monotonic_ns() + delay);
    /* Before the command runs, so that `-a -- COMMAND` sees its first instruction. */
    if (!delay)
        result = sampler_enable(recorder->sampler, error);
    if (result == 0)
        result = target_start(recorder->target, error);

    recorder->next_flush = monotonic_ns() + FLUSH_INTERVAL;
    recorder->has_unflushed = true;
    recorder->watcher = (struct watcher){
        .target = recorder->target,
        .sampler = recorder->sampler,
        .drain = recorder->drain,
        .enabled = !delay,
    };
    return result ? result : watcher_start(&recorder->watcher, error);
}

static int flush_if_due(struct recorder *recorder, uint64_t now, struct error *error)
{
    if (now < recorder->next_flush ||
        (!recorder->has_unflushed && !resolver_holds_samples(recorder->resolver)))
        return 0;
    recorder->has_unflushed = false;
    recorder->next_flush = now + FLUSH_INTERVAL;
    return resolver_flush(recorder->resolver, now, error);
}

static int take_record(struct recorder *recorder, struct record *record, struct error *error)
{
    if (record->time)
        record->time += recorder->clock_offset;
    if (record->kind == RECORD_LOST && !record->lost.by_queue &&
        record->event < recorder->events.count)
        recorder->events.items[record->event].announced_loss += record->lost.count;
    recorder->has_unflushed = true;
    return resolver_handle(recorder->resolver, record, error);
}

int recorder_step(struct recorder *recorder, struct error *error)
{
    struct record_source *source = drain_source(recorder->drain);
    uint64_t now = monotonic_ns();
    uint64_t deadline = now + 50 * NS_PER_MS;
    int status = SOURCE_RECORD;

    while (status == SOURCE_RECORD && now < deadline) {
        struct record record;

        status = source->next(source, &record, error);

        int result = status == SOURCE_RECORD ? take_record(recorder, &record, error) : 0;
        if (result < 0)
            return result;
        now = monotonic_ns();
    }
    if (status < 0 || status == SOURCE_END)
        return status;

    int result = flush_if_due(recorder, now, error);
    return result < 0 ? result : 1;
}

void recorder_stop(struct recorder *recorder)
{
    watcher_stop(&recorder->watcher);
}

/*
 * LOST records miss a loss at the very end, and blame whichever event next wrote to the ring.
 * Where the kernel keeps a total for each event, that replaces them.
 */
static int read_totals(struct recorder *recorder, size_t index, struct error *error)
{
    const struct recorded_event *live = &recorder->events.items[index];
    struct sampler_totals totals;
    int result = sampler_read_totals(recorder->sampler, index, &totals, error);

    if (result < 0)
        return result;
    if (live->id == NO_ID) {
        struct record loss = {.kind = RECORD_LOST, .event = (uint32_t)index};

        if (totals.has_lost && totals.lost > live->announced_loss)
            loss.lost.count = totals.lost - live->announced_loss;
        return resolver_handle(recorder->resolver, &loss, error);
    }

    struct event_info *event = &recorder->catalog->events.items[live->id];
    if (totals.has_lost)
        event->totals.lost += totals.lost - live->announced_loss;
    /* The off-cpu counter counts switches, not the time between them. */
    event->totals.has_counted = !event->is_off_cpu;
    event->totals.counted = event->is_off_cpu ? 0 : totals.counted;
    return 0;
}

int recorder_finish(struct recorder *recorder, bool with_lines, struct progress *progress,
                    struct error *error)
{
    int result = watcher_join(&recorder->watcher, error);
    struct error warning;

    setpriority(PRIO_PROCESS, 0, recorder->usual_nice);
    if (result == 0 && target_take_warning(recorder->target, &warning) &&
        notices_add(&recorder->catalog->notices,
                    NOTICE(notice_target_warning, .detail = warning.message)))
        return error_no_memory(error);
    for (size_t i = 0; result == 0 && i < recorder->events.count; i++)
        result = read_totals(recorder, i, error);
    if (result < 0)
        return result;

    /* Reading DWARF is the peak of our memory; the rings and the queue need not add to it. */
    drain_free(recorder->drain);
    recorder->drain = NULL;
    sampler_free(recorder->sampler);
    recorder->sampler = NULL;
    return resolver_finish(recorder->resolver, recorder->watcher.end_time, with_lines, progress,
                           error);
}

void recorder_free(struct recorder *recorder)
{
    struct error ignored;

    if (!recorder)
        return;
    watcher_join(&recorder->watcher, &ignored);
    drain_free(recorder->drain);
    sampler_free(recorder->sampler);
    resolver_free(recorder->resolver);
    record_decoder_free(recorder->decoder);
    vec_free(&recorder->events);
    free(recorder);
}

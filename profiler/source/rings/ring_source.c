#include "profiler/source/rings/ring_source.h"
#include "profiler/perf/counters.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "os/procfs.h"
#include "profiler/event/event.h"
#include "profiler/event/tracepoint.h"
#include "profiler/source/groups/group_counts.h"
#include "profiler/source/rings/sampler.h"
#include "ringbuf/drain.h"

struct ring_source {
    struct source source;
    struct sampler *sampler;
    struct record_decoder *decoder;
    struct drain *drain;
    size_t queue_bytes;

    struct group_counts group_counts;
    bool counts_per_thread;
    struct record group; /* the latest sample that read a group */
    size_t next_member;
    bool has_passed_member;
};

static struct ring_source *rings_of(struct source *source)
{
    return (struct ring_source *)source;
}

static int start(struct source *source, struct error *error)
{
    struct ring_source *rings = rings_of(source);
    VEC(struct drain_ring) list = {0};

    if (vec_reserve(&list, rings->sampler->rings.count))
        return error_no_memory(error);
    vec_for_each(ring, &rings->sampler->rings)
        list.items[list.count++] = (struct drain_ring){ring->base, ring->data_size, ring->fd};

    int result = drain_start(list.items, list.count, rings->decoder, rings->queue_bytes,
                             &rings->drain, error);
    vec_free(&list);
    if (result == 0)
        source->ready_fd = drain_ready_fd(rings->drain);
    return result;
}

static int enable(struct source *source, struct error *error)
{
    return sampler_enable(rings_of(source)->sampler, error);
}

static void disable(struct source *source)
{
    sampler_pause(rings_of(source)->sampler);
}

static void stop(struct source *source)
{
    sampler_disable(rings_of(source)->sampler);
    drain_finish(rings_of(source)->drain);
}

static uint32_t event_of(const void *rings, uint64_t id)
{
    return sampler_event_of(((const struct ring_source *)rings)->sampler, id);
}

/* Returns SOURCE_IDLE when the group's sample has no more members that rose. */
static int next_member(struct ring_source *rings, struct record *record)
{
    while (rings->next_member < rings->group.sample.counts.length) {
        bool is_leader = rings->next_member == 0;

        if (group_counts_member(&rings->group_counts, &rings->group, rings->next_member++,
                                rings->counts_per_thread, record))
            return -ENOMEM;
        if (!record->sample.period)
            continue;

        /* A clock also rises in a mode that it does not sample; that time is not this stack's. */
        const struct perf_event_attr *attr = &rings->sampler->events.items[record->event].attr;
        if (is_leader && attr_is_clock(attr) && (attr->exclude_kernel || attr->exclude_user))
            record->sample.period = rings->group.sample.period;
        record->sample.repeats_stack = rings->has_passed_member;
        rings->has_passed_member = true;
        return SOURCE_RECORD;
    }
    return SOURCE_IDLE;
}

static int follow_threads(struct ring_source *rings, const struct record *record)
{
    group_counts_follow(&rings->group_counts, record);
    if (record->kind == RECORD_EXIT)
        sampler_release_thread(rings->sampler, record->tid);
    if (record->kind == RECORD_FORK)
        return sampler_follow_thread(rings->sampler, record->pid, record->tid,
                                     &rings->source.notices);
    return 0;
}

static void relax(struct source *source, bool is_relaxed)
{
    drain_relax(rings_of(source)->drain, is_relaxed);
}

static bool catch_up(struct source *source, uint64_t deadline)
{
    return drain_catch_up(rings_of(source)->drain, deadline);
}

static int take_chains(struct source *source, bool takes_chains, struct error *error)
{
    return sampler_take_chains(rings_of(source)->sampler, takes_chains, error);
}

static int next(struct source *source, struct record *record, struct error *error)
{
    struct ring_source *rings = rings_of(source);
    int status;

    while ((status = next_member(rings, record)) == SOURCE_IDLE) {
        status = (int)drain_next(rings->drain, record, 0);
        if (status != SOURCE_RECORD)
            return status;
        if (record->time)
            record->time += source->promises.clock_offset;
        if (record->kind != RECORD_SAMPLE)
            return follow_threads(rings, record) ? error_no_memory(error) : status;
        if (!record->sample.counts.length)
            return status;
        rings->group = *record;
        rings->next_member = 0;
        rings->has_passed_member = false;
    }
    return status < 0 ? error_no_memory(error) : status;
}

static int read_totals(struct source *source, uint32_t event, struct source_totals *totals,
                       struct error *error)
{
    struct sampler_totals read;
    int result = sampler_read_totals(rings_of(source)->sampler, event, &read, error);

    /* The off-cpu counter counts switches, not the time between them. */
    totals->has_counted = !source->events.items[event].is_off_cpu;
    totals->counted = totals->has_counted ? read.counted : 0;
    totals->has_lost = read.has_lost;
    totals->lost = read.lost;
    totals->times = read.times;
    return result;
}

static int attach_bpf(struct source *source, bool to_tracepoints, int program_fd)
{
    return sampler_attach_bpf(rings_of(source)->sampler, to_tracepoints, program_fd);
}

static void free_source(struct source *source)
{
    struct ring_source *rings = rings_of(source);

    group_counts_free(&rings->group_counts);
    drain_free(rings->drain);
    sampler_free(rings->sampler);
    record_decoder_free(rings->decoder);
    source_destroy(source);
    free(rings);
}

static int add_events(struct ring_source *rings)
{
    vec_for_each(event, &rings->sampler->events) {
        uint32_t index = (uint32_t)rings->source.events.count;
        struct source_event described = {
            .name = event->name,
            .unit = event->unit,
            .frequency = event->frequency,
            .period = event->period,
            .user_only = event->attr.exclude_kernel,
            .is_off_cpu = event->role == SAMPLER_OFF_CPU || event->role == SAMPLER_WAKEUPS,
            .may_take_turns = event->may_take_turns,
            .only_tracks = event->role == SAMPLER_TRACKING,
        };

        rings->source.promises.has_tracepoints |= event->attr.type == PERF_TYPE_TRACEPOINT;
        rings->source.promises.has_kernel_frames |= !described.user_only && !described.only_tracks;
        if (vec_push(&rings->source.events, described) ||
            record_decoder_add_event(rings->decoder, &event->attr))
            return -ENOMEM;
        if (event->role == SAMPLER_WAKEUPS)
            record_decoder_expect_wakeups(rings->decoder, index,
                                          tracepoint_field_offset("sched/sched_waking", "pid"));
        /* The counters that are opened on new threads have ids that the decoder never learns. */
        if (event->attr.sample_type & PERF_SAMPLE_READ)
            record_decoder_assume_event(rings->decoder, index);
        vec_for_each(id, &event->ids)
            if (record_decoder_add_id(rings->decoder, index, *id))
                return -ENOMEM;
    }
    return 0;
}

/* A 32-bit pmcprof may run on a 64-bit kernel, which gives the registers in its own order. */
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

/* What our time namespace adds to CLOCK_MONOTONIC. The kernel stamps its records without it. */
static uint64_t time_namespace_offset(void)
{
    char text[256];

    procfs_text(text, sizeof(text), "/proc/self/timens_offsets");
    char *figures = strstr(text, "monotonic");
    if (!figures)
        return 0;

    uint64_t seconds = (uint64_t)strtoll(figures + strlen("monotonic"), &figures, 10);
    return seconds * NS_PER_SECOND + strtoull(figures, NULL, 10);
}

int ring_source_open(const struct sampler_options *options, struct target *target,
                     size_t queue_bytes, struct source **source, struct error *error)
{
    static const struct source_ops ops = {
        .start = start,
        .enable = enable,
        .disable = disable,
        .stop = stop,
        .relax = relax,
        .catch_up = catch_up,
        .take_chains = take_chains,
        .next = next,
        .read_totals = read_totals,
        .attach_bpf = attach_bpf,
        .free = free_source,
    };
    const struct target_spec *spec = target_spec(target);
    struct ring_source *rings = malloc(sizeof(*rings));

    if (!rings)
        return error_no_memory(error);
    *rings = (struct ring_source){
        .source = {.ops = &ops, .name = "rings"},
        .source.promises = {.register_arch = kernel_arch(),
                            .mapping_records = true,
                            .clock_offset = time_namespace_offset(),
                            .every_switch = !spec->cpu_list && !spec->tids.count},
        .decoder = record_decoder_new(),
        .queue_bytes = queue_bytes,
        .group_counts = group_counts_new(event_of, rings),
        .counts_per_thread = !target_scope(target)->whole_cpus,
    };

    /* Stacks are shortened once the queue is half full. */
    struct sampler_options sampling = *options;
    sampling.burst_bytes = queue_bytes / 4;

    int result = sampler_open(&sampling, target, &rings->source.notices, &rings->sampler, error);
    if (result == 0 && (!rings->decoder || add_events(rings)))
        result = error_no_memory(error);
    if (result < 0) {
        free_source(&rings->source);
        return result;
    }
    snprintf(rings->source.setup, sizeof(rings->source.setup),
             "%zu KB for each CPU, with stack copies of %" PRIu32 " bytes",
             rings->sampler->rings.items[0].data_size / 1024,
             rings->sampler->events.items[0].attr.sample_stack_user);
    *source = &rings->source;
    return 0;
}

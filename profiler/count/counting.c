#include "profiler/count/counting.h"

#include "internal/clock.h"
#include "internal/map.h"
#include "profiler/count/thread_chase.h"
#include "profiler/count/thread_exits.h"
#include "profiler/event/arm/pmu.h"
#include "profiler/perf/event_check.h"

#define COLLECT_INTERVAL (5 * NS_PER_MS)
#define CHASE_INTERVAL NS_PER_MS
#define WRAP_INTERVAL (250 * NS_PER_MS) /* 2^32 events take longer on any ARMv7 core */

/* Counters are started and read one after another, so times pieced together differ a little. */
#define PIECING_TOLERANCE 0.02

static bool needs_presence(const struct counting *counting)
{
    return counting->split.per_cpu && !counting->scope.whole_cpus;
}

static bool has_partial_event(const struct counting *counting)
{
    vec_for_each(event, &counting->events.events) {
        if (event->partial && !event->problem)
            return true;
    }
    return false;
}

/*
 * A thread's counter is "enabled" wherever the thread runs, even on a CPU that it does not count
 * on. A presence event is a dummy, which is never multiplexed, and so runs for just as long as the
 * thread is on the dummy's CPUs: those of `pmu`, or with NULL all.
 */
static int add_presence(struct event_list *events, const struct pmu *pmu, bool by_exits)
{
    struct perf_event_attr attr = attr_dummy();

    attr.read_format = FORMAT_TIMES;
    attr.inherit_stat = by_exits;
    struct event *event = event_list_add(events, "presence", &attr);
    if (!event)
        return -ENOMEM;
    event->parts.items[0].pmu = pmu;
    event->parts.items[0].needs_cpu = pmu;
    return 0;
}

static int add_presences(struct counting *counting, bool by_exits)
{
    if (counting->scope.whole_cpus || (!counting->split.per_cpu && !has_partial_event(counting)))
        return 0;
    if (add_presence(&counting->events, NULL, by_exits))
        return -ENOMEM;
    vec_for_each(pmu, &counting->events.pmus.list) {
        if (pmu->is_core && !counting->split.per_cpu &&
            add_presence(&counting->events, pmu, by_exits))
            return -ENOMEM;
    }
    return 0;
}

static int settle(struct counting *counting, bool by_exits)
{
    const struct scope *scope = &counting->scope;

    counting->is_settled = true;
    vec_for_each(event, &counting->events.events) {
        vec_for_each(part, &event->parts) {
            part->attr.read_format = FORMAT_TIMES;
            part->attr.inherit_stat = by_exits;
            part->attr.precise_ip = 0; /* it concerns samples, and x86 refuses it without */
        }
    }
    if (event_check_settle(&counting->events, scope->whole_cpus ? &scope->cpus : NULL))
        return -ENOMEM;
    return add_presences(counting, by_exits);
}

static int remember_names(struct counting *counting)
{
    int32_t previous = -1;

    vec_for_each(counter, &counting->counters.list) {
        struct count named = {.tid = counter->tid};

        if (counter->tid == previous)
            continue;
        previous = counter->tid;
        procfs_text(named.thread_name, sizeof(named.thread_name), "/proc/%d/comm", counter->tid);
        if (vec_push(&counting->names, named))
            return -ENOMEM;
    }
    return 0;
}

static int open_counters(struct counting *counting, bool by_exits, bool by_chase,
                         struct error *error)
{
    const struct scope *scope = &counting->scope;
    int result = by_chase ? thread_chase_open(&counting->events, scope, &counting->counters,
                                              &counting->chase, error)
                          : counters_open(&counting->counters, &counting->events, scope, error);

    if (!result && counting->split.per_thread && remember_names(counting))
        result = error_no_memory(error);
    if (!result && (by_exits || by_chase))
        result = thread_exits_open(by_exits ? &counting->counters : NULL, scope, &counting->exits,
                                   error);
    return result;
}

struct counting counting_of(struct event_list *events, struct counting_split split)
{
    struct counting counting = {
        .events = *events, .split = split, .asked_count = events->events.count};

    *events = (struct event_list){0};
    return counting;
}

int counting_open(struct counting *counting, const struct scope *scope, struct error *error)
{
    bool splits_command = counting->split.per_thread && scope->before_exec;
    bool by_exits = splits_command && thread_exits_are_reported();

    counting->scope = *scope;
    /* An inherited counter that follows its thread cannot have a ring. */
    counting->scope.on_each_cpu = counting->split.per_cpu || by_exits;
    counting->was_started = counting->is_running = false;
    if (!counting->is_settled && settle(counting, by_exits))
        return error_no_memory(error);
    if (!counting_has_counters(counting))
        return 0;

    int result = open_counters(counting, by_exits, splits_command && !by_exits, error);
    if (result) {
        counting_close(counting);
        counting_refuse(counting, result, error);
    }
    return result;
}

void counting_refuse(struct counting *counting, int problem, const struct error *cause)
{
    vec_for_each(event, &counting->events.events) {
        if (!event->problem)
            event_refuse(event, -problem, "%s", cause->message);
    }
}

bool counting_has_counters(const struct counting *counting)
{
    for (size_t i = 0; i < counting->asked_count; i++)
        if (!counting->events.events.items[i].problem)
            return true;
    return false;
}

int counting_start(struct counting *counting, struct error *error)
{
    int result = counting->chase ? thread_chase_switch(counting->chase, true, error) : 0;

    counting->was_started = counting->is_running = true;
    return result ? result : counters_enable(&counting->counters, &counting->scope, error);
}

int counting_stop(struct counting *counting, struct error *error)
{
    int result = counters_disable(&counting->counters, error);

    counting->is_running = false;
    return result || !counting->chase ? result : thread_chase_switch(counting->chase, false, error);
}

/* Each read makes the kernel add the hardware's count to its own, which has 64 bits. */
static uint64_t forestall_wrapping(struct counting *counting)
{
    struct reading reading;
    struct error ignored;

    if (!pmus_may_wrap(&counting->events.pmus))
        return UINT64_MAX;

    uint64_t now = monotonic_ns();
    if (now >= counting->next_refresh) {
        vec_for_each(counter, &counting->counters.list)
            counter_read(counter, &reading, &ignored);
        counting->next_refresh = now + WRAP_INTERVAL;
    }
    return counting->next_refresh - now;
}

uint64_t counting_collect(struct counting *counting)
{
    uint64_t wait = forestall_wrapping(counting);

    if (!counting->exits)
        return wait;
    thread_exits_collect(counting->exits);
    if (!counting->chase)
        return COLLECT_INTERVAL;
    thread_chase_follow(counting->chase, counting->exits);
    return CHASE_INTERVAL;
}

/* One piece for each counter, in their order, and then those of threads that have exited. */
static int read_pieces(struct counting *counting, struct counts *pieces, struct error *error)
{
    counting_collect(counting);

    int result = counting->chase ? thread_chase_finish(counting->chase, pieces, error) : 0;
    if (result)
        return result;
    vec_for_each(counter, &counting->counters.list) {
        struct count piece = {.event = counter->event, .cpu = counter->cpu, .tid = counter->tid};

        result = counter_read(counter, &piece.reading, error);
        if (result)
            return result;
        if (vec_push(&pieces->rows, piece))
            return error_no_memory(error);
    }
    if (counting->exits && thread_exits_split(counting->exits, pieces, &counting->events.notices))
        return error_no_memory(error);
    return 0;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct count *a = left, *b = right;

    if (a->tid != b->tid)
        return COMPARE(a->tid, b->tid);
    return COMPARE(a->cpu, b->cpu);
}

/*
 * Sums the pieces by event. A thread's counters on several CPUs or PMUs are each enabled all along,
 * but run only on their own.
 */
static void sum_pieces(const struct counting *counting, const struct count *first,
                       const struct count *end, struct count *sums)
{
    memset(sums, 0, counting->events.events.count * sizeof(*sums));
    for (const struct count *piece = first; piece < end; piece++) {
        struct count *sum = &sums[piece->event];
        uint64_t longest = piece->reading.enabled > sum->reading.enabled ? piece->reading.enabled
                                                                         : sum->reading.enabled;

        sum->has_counter = true;
        reading_add(&sum->reading, &piece->reading);
        if (!counting->scope.whole_cpus)
            sum->reading.enabled = longest;
    }
}

static bool ran_throughout(const struct reading *pieced)
{
    return (double)pieced->running >= (1 - PIECING_TOLERANCE) * (double)pieced->enabled;
}

/*
 * Sets `enabled` to the time that a thread spent on one CPU; `whole` is the thread on all CPUs. The
 * presence event may be timed by another clock, so it is used only for multiplexed events.
 */
static void confine_to_cpu(const struct counting *counting, const struct count *whole,
                           struct count *sums)
{
    for (size_t i = 0; i < counting->asked_count; i++)
        sums[i].reading.enabled =
            sums[ran_throughout(&whole[i].reading) ? i : counting->asked_count].reading.running;
}

/* Leaves out of `enabled` the time that a thread spent on CPUs that do not count the event. */
static void confine_to_pmus(const struct counting *counting, struct count *sums)
{
    const struct event *events = counting->events.events.items;

    for (size_t i = 0; i < counting->asked_count; i++) {
        uint64_t present = 0;

        for (size_t presence = counting->asked_count; presence < counting->events.events.count;
             presence++) {
            vec_for_each(part, &events[i].parts) {
                if (part->pmu == events[presence].parts.items[0].pmu)
                    present += sums[presence].reading.running;
            }
        }
        if (events[i].partial && !events[i].problem)
            sums[i].reading.enabled = counter_enabled_there(
                sums[i].reading.enabled, sums[counting->asked_count].reading.running, present);
    }
}

/* Makes `enabled` exact where it was pieced together and nothing was really multiplexed. */
static void reconcile(const struct counting *counting, struct count *row)
{
    const struct event *event = &counting->events.events.items[row->event];
    struct reading *reading = &row->reading;
    bool is_pieced = !counting->scope.whole_cpus &&
                     (counting->scope.on_each_cpu || event->partial || event->parts.count > 1 ||
                      (event->parts.count && event->parts.items[0].needs_cpu));

    if (reading->running > reading->enabled || (!event_takes_counter(event) && !event->group) ||
        (is_pieced && ran_throughout(reading)))
        reading->enabled = reading->running;
}

static const char *name_of(const struct counting *counting, int32_t tid)
{
    const char *name = counting->exits ? thread_exits_name(counting->exits, tid) : NULL;

    for (size_t i = 0; !name && i < counting->names.count; i++)
        if (counting->names.items[i].tid == tid)
            name = counting->names.items[i].thread_name;
    return name ? name : "";
}

/* Returns the place's first row, adding a row for each event if need be, or NULL. */
static struct count *rows_at(const struct counting *counting, struct counts *counts,
                             struct id_map *places, int32_t tid, int cpu)
{
    struct count row = {.tid = counting->split.per_thread ? tid : -1,
                        .cpu = counting->split.per_cpu ? cpu : -1};
    uint64_t key = (uint64_t)(uint32_t)row.tid << 32 | (uint32_t)row.cpu;
    uint32_t first = id_map_get(places, key);

    if (first != NO_ID)
        return &counts->rows.items[first];
    first = (uint32_t)counts->rows.count;
    if (row.tid >= 0)
        snprintf(row.thread_name, sizeof(row.thread_name), "%s", name_of(counting, tid));
    for (; row.event < counting->asked_count; row.event++)
        if (vec_push(&counts->rows, row))
            return NULL;
    return id_map_put(places, key, first) ? NULL : &counts->rows.items[first];
}

/* Where the pieces of the same thread, and perhaps the same CPU, end. */
static const struct count *end_of_run(const struct counts *pieces, const struct count *first,
                                      bool same_cpu)
{
    const struct count *end = first;

    while (end < pieces->rows.items + pieces->rows.count && end->tid == first->tid &&
           (!same_cpu || end->cpu == first->cpu))
        end++;
    return end;
}

/* `sums` is room for two counts of each event. */
static int fold(const struct counting *counting, const struct counts *pieces, struct count *sums,
                struct counts *counts)
{
    struct count *whole = sums + counting->events.events.count;
    struct id_map places = {0};
    bool failed = !pieces->rows.count && !rows_at(counting, counts, &places, -1, -1);

    for (size_t next = 0; !failed && next < pieces->rows.count;) {
        const struct count *first = &pieces->rows.items[next];
        const struct count *end = end_of_run(pieces, first, counting->split.per_cpu);

        if (!next || first[-1].tid != first->tid)
            sum_pieces(counting, first, end_of_run(pieces, first, false), whole);
        sum_pieces(counting, first, end, sums);
        if (needs_presence(counting))
            confine_to_cpu(counting, whole, sums);
        else if (!counting->scope.whole_cpus)
            confine_to_pmus(counting, sums);
        next += (size_t)(end - first);

        struct count *rows = rows_at(counting, counts, &places, first->tid, first->cpu);
        failed = !rows;
        for (size_t i = 0; rows && i < counting->asked_count; i++) {
            rows[i].has_counter |= sums[i].has_counter;
            reading_add(&rows[i].reading, &sums[i].reading);
        }
    }
    id_map_free(&places);
    return failed ? -ENOMEM : 0;
}

static int compare_rows(const void *left, const void *right)
{
    const struct count *a = left, *b = right;

    return a->event != b->event ? COMPARE(a->event, b->event) : compare_pieces(a, b);
}

int counting_read(struct counting *counting, struct counts *counts, struct error *error)
{
    struct count *sums = calloc(2 * counting->events.events.count, sizeof(*sums));
    struct counts pieces = {0};
    int result = sums ? read_pieces(counting, &pieces, error) : error_no_memory(error);

    counts->rows.count = 0;
    vec_sort(&pieces.rows, compare_pieces);
    if (!result && fold(counting, &pieces, sums, counts))
        result = error_no_memory(error);
    vec_sort(&counts->rows, compare_rows);
    vec_free(&pieces.rows);
    free(sums);
    return result;
}

void counting_judge(const struct counting *counting, struct count *count, struct verdict *verdict)
{
    struct circumstances circumstances = {&counting->events, &counting->scope,
                                          counting->was_started};

    reconcile(counting, count);
    count_judge(count, &circumstances, verdict);
}

void counting_close(struct counting *counting)
{
    thread_exits_free(counting->exits);
    thread_chase_free(counting->chase);
    counting->exits = NULL;
    counting->chase = NULL;
    counters_close(&counting->counters);
    vec_free(&counting->names);
}

void counting_free(struct counting *counting)
{
    counting_close(counting);
    event_list_free(&counting->events);
}

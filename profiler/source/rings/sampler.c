#include "profiler/source/rings/sampler.h"

#include <pthread.h>

#include "internal/hash.h"
#include "notice/events.h"
#include "os/status.h"
#include "profiler/perf/event_check.h"
#include "profiler/source/rings/counter_sums.h"
#include "profiler/source/rings/sample_rings.h"

#define OPEN_ATTEMPTS 3

struct sampler_counters {
    struct sampled_events events; /* its list starts with the sampler's events */
    struct sample_rings rings;
    struct scope scope;
    struct counter_sums *released; /* for each event: of the followed threads that have exited */
    int bpf_program;               /* borrowed, for the counters of followed threads; or -1 */

    /* The reader adds and removes counters, while another thread may switch them on or off. */
    pthread_mutex_t lock;
    struct counters counters;
    struct counters followed;
    bool is_enabled;
};

static enum sampler_role role_of(const struct event_list *list, const struct event *event)
{
    if (event->always_on)
        return SAMPLER_TRACKING;
    if (sampled_event_is_read(list, event))
        return SAMPLER_READ;
    if (event->parts.items[0].attr.sample_type & PERF_SAMPLE_RAW)
        return SAMPLER_WAKEUPS;
    return event->parts.items[0].attr.context_switch ? SAMPLER_OFF_CPU : SAMPLER_SAMPLES;
}

/* Copies the events and the rings to where the caller sees them. Returns 0 or -ENOMEM. */
static int publish(struct sampler *sampler)
{
    struct sampler_counters *own = sampler->counters;
    uint64_t frequency = 0;

    for (size_t i = 0; i <= own->events.tracking; i++) {
        struct event *event = &own->events.list.events.items[i];

        vec_for_each(part, &event->parts) {
            if (part->attr.sample_stack_user)
                part->attr.sample_stack_user = own->rings.stack_bytes;
        }

        struct sampler_event seen = {
            .name = event->name,
            .unit = event->scale ? "events" : event->unit,
            .role = role_of(&own->events.list, event),
            .frequency = event->frequency,
            .period = event->period,
            .may_take_turns = event_takes_counter(event) || event->group,
            .attr = event->parts.items[0].attr,
        };
        if (seen.role == SAMPLER_READ)
            seen.frequency = frequency;
        frequency = seen.frequency;
        if (vec_push(&sampler->events, seen))
            return -ENOMEM;
    }
    vec_for_each(ring, &own->rings.list) {
        if (vec_push(&sampler->rings, (struct sampler_ring){ring->base, ring->data_size, ring->fd}))
            return -ENOMEM;
    }
    own->released = calloc(sampler->events.count, sizeof(*own->released));
    return own->released ? 0 : -ENOMEM;
}

static int connect_counter(const struct sampler_counters *own, struct counter *counter,
                           struct error *error)
{
    size_t ring = counter->event == own->events.tracking;

    for (int cpu = -1; (cpu = cpus_next(&own->scope.cpus, cpu)) < counter->cpu;)
        ring += 2;
    int result = perf_syscalls->control(counter->fd, PERF_EVENT_IOC_ID, (uintptr_t)&counter->id);
    if (result < 0)
        return error_set(error, -result,
                         "the kernel gives a counter no id (%s); use Linux 4.1 or later",
                         strerror(-result));
    return side_ring_connect(&own->rings.list.items[ring], counter->fd, error);
}

static int open_all(struct sampler *sampler, const struct sampler_options *options,
                    const struct target *target, struct error *error)
{
    struct sampler_counters *own = sampler->counters;
    struct event_list *list = &own->events.list;
    int result = sampled_events_choose(options, target, &own->events, error);

    if (!result)
        result = sample_rings_open(&own->rings, options, &own->scope.cpus,
                                   sampled_events_rate(&own->events), &list->notices, error);
    if (!result && publish(sampler))
        result = error_no_memory(error);
    if (!result)
        result = counters_open(&own->counters, list, &own->scope, error);
    vec_for_each(counter, &own->counters.list) {
        if (result || counter->event >= sampler->events.count)
            continue;
        result = connect_counter(own, counter, error);
        if (!result && vec_push(&sampler->events.items[counter->event].ids, counter->id))
            result = error_no_memory(error);
    }
    return result;
}

static int open_once(const struct sampler_options *options, struct target *target,
                     struct notices *notices, struct sampler **sampler, struct error *error)
{
    struct sampler *opened = calloc(1, sizeof(*opened));
    struct sampler_counters *own = calloc(1, sizeof(*own));

    if (!opened || !own) {
        free(opened);
        free(own);
        return error_no_memory(error);
    }
    opened->counters = own;
    pthread_mutex_init(&own->lock, NULL);
    own->bpf_program = -1;
    own->scope = *target_scope(target);
    own->scope.on_each_cpu = true; /* an inherited counter that follows its thread has no ring */
    own->is_enabled = own->scope.from_exec;

    int result = open_all(opened, options, target, error);
    if (!result && notices_add_all(notices, &own->events.list.notices))
        result = error_no_memory(error);
    if (result)
        sampler_free(opened);
    else
        *sampler = opened;
    return result;
}

/* Any program's samples can make the kernel lower its limit on the rate, at any moment. */
int sampler_open(const struct sampler_options *options, struct target *target,
                 struct notices *notices, struct sampler **sampler, struct error *error)
{
    int result = -ERANGE;

    for (int attempt = 0; result == -ERANGE && attempt < OPEN_ATTEMPTS; attempt++)
        result = open_once(options, target, notices, sampler, error);
    return result;
}

int sampler_enable(struct sampler *sampler, struct error *error)
{
    struct sampler_counters *own = sampler->counters;

    pthread_mutex_lock(&own->lock);
    own->is_enabled = true;
    int result = counters_enable(&own->counters, &own->scope, error);
    if (!result)
        result = counters_enable(&own->followed, &(struct scope){0}, error);
    pthread_mutex_unlock(&own->lock);
    return result;
}

int sampler_take_chains(struct sampler *sampler, bool takes_chains, struct error *error)
{
    struct sampler_counters *own = sampler->counters;
    bool has_standby = false;

    vec_for_each(event, &own->events.list.events)
        has_standby |= event_has_standby(event);
    if (!has_standby)
        return 0;

    pthread_mutex_lock(&own->lock);
    counters_bench(&own->counters, &own->events.list, !takes_chains);
    int result = own->is_enabled ? counters_enable(&own->counters, &(struct scope){0}, error) : 0;
    pthread_mutex_unlock(&own->lock);
    return result;
}

/* What is mapped or forked during a pause must still be known after it. */
static void pause_counters(const struct sampler *sampler, const struct counters *counters)
{
    vec_for_each(counter, &counters->list)
        if (!counter->is_member && counter->event != sampler->counters->events.tracking)
            perf_syscalls->control(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void sampler_pause(struct sampler *sampler)
{
    struct sampler_counters *own = sampler->counters;

    pthread_mutex_lock(&own->lock);
    own->is_enabled = own->scope.from_exec = false;
    pause_counters(sampler, &own->counters);
    pause_counters(sampler, &own->followed);
    pthread_mutex_unlock(&own->lock);
}

void sampler_disable(struct sampler *sampler)
{
    struct sampler_counters *own = sampler->counters;
    struct error ignored;

    pthread_mutex_lock(&own->lock);
    own->is_enabled = false;
    counters_disable(&own->counters, &ignored);
    counters_disable(&own->followed, &ignored);
    pthread_mutex_unlock(&own->lock);
}

/* Returns how many counters the thread has, and sets *first to their position. */
static size_t find_thread(const struct counters *counters, int32_t tid, size_t *first)
{
    size_t count = 0;

    for (*first = 0; *first < counters->list.count && counters->list.items[*first].tid != tid;)
        ++*first;
    while (*first + count < counters->list.count && counters->list.items[*first + count].tid == tid)
        count++;
    return count;
}

static int attach_bpf(const struct sampler_counters *own, const struct counters *counters,
                      bool to_tracepoints, int program_fd)
{
    vec_for_each(counter, &counters->list) {
        const struct perf_event_attr *attr =
            &own->events.list.events.items[counter->event].parts.items[0].attr;

        if (counter->event >= own->events.tracking || !attr->sample_period ||
            (attr->type == PERF_TYPE_TRACEPOINT) != to_tracepoints)
            continue;

        /* All the counters of one tracepoint share its programs. */
        int result =
            perf_syscalls->control(counter->fd, PERF_EVENT_IOC_SET_BPF, (uintptr_t)program_fd);
        if (result < 0 && !(to_tracepoints && result == -EEXIST))
            return result;
    }
    return 0;
}

static int open_followed(struct sampler_counters *own, int32_t tid, struct counters *opened)
{
    struct scope scope = {.tids = &tid,
                          .tid_count = 1,
                          .only_not_inherited = true,
                          .on_each_cpu = true,
                          .cpus = own->scope.cpus};
    struct error ignored;
    int result = counters_open(opened, &own->events.list, &scope, &ignored);

    vec_for_each(counter, &opened->list) {
        if (!result && counter->event < own->events.tracking)
            result = connect_counter(own, counter, &ignored);
    }
    if (!result && own->bpf_program >= 0)
        attach_bpf(own, opened, false, own->bpf_program);
    return result || !own->is_enabled ? result : counters_enable(opened, &scope, &ignored);
}

int sampler_follow_thread(struct sampler *sampler, int32_t pid, int32_t tid,
                          struct notices *notices)
{
    struct sampler_counters *own = sampler->counters;
    struct counters opened = {0};
    struct task_status status;
    size_t first;

    /* A thread that was born while we attached may have been opened then. */
    if (!own->events.followed_presence || find_thread(&own->counters, tid, &first) ||
        find_thread(&own->followed, tid, &first))
        return 0;

    pthread_mutex_lock(&own->lock);
    /* The record may be old, and the id another process's by now. */
    bool is_ours = !task_status_read(tid, &status) && status.pid == pid;
    if (!is_ours || open_followed(own, tid, &opened) || counters_take(&own->followed, &opened))
        counters_close(&opened);
    pthread_mutex_unlock(&own->lock);
    return notices_have(notices, &notice_threads_followed)
               ? 0
               : notices_add(notices, NOTICE(notice_threads_followed, .subject = NULL));
}

void sampler_release_thread(struct sampler *sampler, int32_t tid)
{
    struct sampler_counters *own = sampler->counters;
    struct error ignored;
    size_t first, count = find_thread(&own->followed, tid, &first);

    if (!count)
        return;
    for (size_t event = 0; event < sampler->events.count; event++)
        counter_sums_add(&own->released[event], &own->events, event,
                         own->followed.list.items + first, count, &ignored);
    pthread_mutex_lock(&own->lock);
    counters_close_thread(&own->followed, tid);
    pthread_mutex_unlock(&own->lock);
}

uint32_t sampler_event_of(const struct sampler *sampler, uint64_t id)
{
    const struct counters *sets[] = {&sampler->counters->counters, &sampler->counters->followed};

    for (size_t i = 0; i < ARRAY_COUNT(sets); i++) {
        vec_for_each(counter, &sets[i]->list) {
            if (counter->id == id)
                return counter->event;
        }
    }
    return NO_ID;
}

int sampler_read_totals(struct sampler *sampler, size_t event, struct sampler_totals *totals,
                        struct error *error)
{
    const struct sampler_counters *own = sampler->counters;
    const struct event *asked = &own->events.list.events.items[event];
    struct counter_sums sums = own->released[event];
    int result = counter_sums_add(&sums, &own->events, event, own->counters.list.items,
                                  own->counters.list.count, error);

    if (!result)
        result = counter_sums_add(&sums, &own->events, event, own->followed.list.items,
                                  own->followed.list.count, error);
    *totals = (struct sampler_totals){
        .counted = sums.reading.value,
        .lost = sums.reading.lost,
        .has_lost = sampler->events.items[event].attr.read_format & FORMAT_LOST,
    };
    if (sampler->events.items[event].may_take_turns) {
        /* It comes out short where the kernel omits time on other CPUs, as Linux 6.1.176 does. */
        totals->times.enabled = sums.reading.enabled > sums.reading.running ? sums.reading.enabled
                                                                            : sums.reading.running;
        totals->times.running = sums.reading.running;
    }
    if ((asked->partial || asked->not_inherited) && sums.present > sums.covered)
        totals->times.uncovered = sums.present - sums.covered;
    return result;
}

int sampler_attach_bpf(struct sampler *sampler, bool to_tracepoints, int program_fd)
{
    struct sampler_counters *own = sampler->counters;
    int result = attach_bpf(own, &own->counters, to_tracepoints, program_fd);

    if (!result && !to_tracepoints)
        own->bpf_program = program_fd;
    return result ? result : attach_bpf(own, &own->followed, to_tracepoints, program_fd);
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;

    struct sampler_counters *own = sampler->counters;
    vec_for_each(event, &sampler->events)
        vec_free(&event->ids);
    vec_free(&sampler->events);
    vec_free(&sampler->rings);
    counters_close(&own->followed);
    counters_close(&own->counters);
    sample_rings_close(&own->rings);
    event_list_free(&own->events.list);
    pthread_mutex_destroy(&own->lock);
    free(own->released);
    free(own);
    free(sampler);
}

#include "profiler/source/rings/sampler.h"

#include <inttypes.h>
#include <strings.h>

#include "internal/clock.h"
#include "internal/terms.h"
#include "notice/sampling.h"
#include "profiler/perf/counters.h"
#include "profiler/perf/event_check.h"
#include "profiler/perf/probe.h"
#include "profiler/source/rings/sample_rings.h"

#define DEFAULT_FREQUENCY 999
#define GUESSED_RATE 4000      /* samples a second, where a period does not tell */
#define CLOCK_PERIOD_MIN 10000 /* the kernel's timer goes no lower, whatever the samples claim */

struct sampler_counters {
    struct event_list events; /* parallel to the sampler's */
    struct counters counters;
    struct sample_rings rings;
    struct scope scope;
};

static uint64_t register_mask(void)
{
    switch (ARCH_HOST) {
    case ARCH_X86_64:
        return 0xff0fff; /* the kernel refuses ds, es, fs and gs */
    case ARCH_X86_32:
        return 0xfff;
    case ARCH_ARM:
        return 0xffff;
    case ARCH_AARCH64:
        return (UINT64_C(1) << 33) - 1;
    default:
        return 0;
    }
}

static void stamp_records(struct perf_event_attr *attr)
{
    attr->sample_type =
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr->read_format = FORMAT_TIMES | FORMAT_LOST;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

static void ask_for_samples(struct event *event, const struct sampler_options *options)
{
    vec_for_each(part, &event->parts) {
        struct perf_event_attr *attr = &part->attr;

        stamp_records(attr);
        attr->sample_type |= PERF_SAMPLE_IP;
        attr->freq = !options->period;
        attr->sample_period = options->period ? options->period : options->frequency;
        /* With a fixed period, this flag makes software events sample every occurrence. */
        if (attr->freq)
            attr->sample_type |= PERF_SAMPLE_PERIOD;
        if (options->call_graph != CALL_GRAPH_NONE)
            attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        if (options->call_graph != CALL_GRAPH_NONE && register_mask()) {
            attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
            attr->sample_regs_user = register_mask();
            attr->sample_stack_user = STACK_COPY_MAX;
        }
    }
}

/* The kernel lowers its limit by itself when sampling is slow, so it is read on every run. */
static int choose_frequency(struct sampler_options *options, struct notices *notices)
{
    int64_t limit = procfs_number(0, SYSCTL_DIRECTORY "perf_event_max_sample_rate");
    uint64_t asked = options->frequency ? options->frequency : DEFAULT_FREQUENCY;

    options->frequency = limit > 0 && asked > (uint64_t)limit ? (uint64_t)limit : asked;
    if (options->period || options->frequency == asked)
        return 0;
    return notices_add(notices,
                       NOTICE(notice_rate_limited, .figures = {options->frequency, asked}));
}

static int respect_timer(struct event *event, struct notices *notices)
{
    struct perf_event_attr *attr = event->parts.count ? &event->parts.items[0].attr : NULL;
    uint64_t fastest = attr && attr->freq ? NS_PER_SECOND / CLOCK_PERIOD_MIN : CLOCK_PERIOD_MIN;

    if (!attr || !attr_is_clock(attr) ||
        (attr->freq ? attr->sample_freq <= fastest : attr->sample_period >= fastest))
        return 0;
    attr->sample_period = fastest;
    return notices_add(notices, NOTICE(notice_period_raised, .subject = event->name,
                                       .figures = {CLOCK_PERIOD_MIN}));
}

static int add_sampled(struct event_list *list, const char *text,
                       const struct sampler_options *options, struct error *error)
{
    size_t first = list->events.count;
    int result = event_list_parse(list, text, error);

    for (size_t i = first; !result && i < list->events.count; i++) {
        struct event *event = &list->events.items[i];

        for (size_t j = 0; j < i; j++)
            if (strcasecmp(list->events.items[j].name, event->name) == 0)
                return error_set(error, EINVAL, "%s is named twice; give each event once",
                                 event->name);
        ask_for_samples(event, options);
        if (respect_timer(event, &list->notices))
            return error_no_memory(error);
    }
    return result;
}

static int settle(struct event_list *list, const struct scope *scope, struct error *error)
{
    return event_check_settle(list, scope->whole_cpus ? &scope->cpus : NULL)
               ? error_no_memory(error)
               : 0;
}

/* Fails with the reason why cycles would yield no samples. */
static int try_cycles(const struct sampler_options *options, const struct scope *scope,
                      struct error *error)
{
    struct event_list attempt = {0};
    int result = add_sampled(&attempt, "cycles", options, error);

    if (!result)
        result = settle(&attempt, scope, error);
    if (!result && attempt.events.items[0].problem)
        result = error_set(error, ENOENT, "%s", attempt.events.items[0].reason.message);
    event_list_free(&attempt);
    return result || probe_sampling("cycles", error) != -ENODATA ? result : -ENODATA;
}

static int add_default(struct event_list *list, const struct sampler_options *options,
                       const struct scope *scope, struct error *error)
{
    struct error cause;

    if (!try_cycles(options, scope, &cause))
        return add_sampled(list, "cycles", options, error);
    if (notices_add(&list->notices, NOTICE(notice_clock_for_cycles, .detail = cause.message)))
        return error_no_memory(error);
    return add_sampled(list, "cpu-clock", options, error);
}

static int add_off_cpu(struct event_list *list, struct sampler_options options, struct error *error)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .context_switch = 1};
    struct event *event = event_list_add(list, "off-cpu", &attr);

    if (!event)
        return error_no_memory(error);
    snprintf(event->unit, sizeof(event->unit), "nanoseconds");
    event->kernel_only = true;
    options.period = 1;
    ask_for_samples(event, &options);
    return 0;
}

static int add_tracking(struct event_list *list, struct error *error)
{
    struct perf_event_attr attr = attr_dummy();

    stamp_records(&attr);
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    struct event *event = event_list_add(list, "tracking", &attr);
    if (!event)
        return error_no_memory(error);
    event->always_on = true;
    return 0;
}

/* Cycles were asked for by name, so there is no fallback; but a run without samples is wasted. */
static void refuse_dead_cycles(struct event *event)
{
    const struct perf_event_attr *attr = event->problem ? NULL : &event->parts.items[0].attr;
    struct error cause;

    if (attr && attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES &&
        probe_sampling("cycles", &cause) == -ENODATA)
        event_refuse(event, ENODATA, "%s", cause.message);
}

static int choose_events(struct sampler_counters *own, const struct sampler_options *options,
                         struct error *error)
{
    struct event_list *list = &own->events;
    int result = options->event_list_count ? 0 : add_default(list, options, &own->scope, error);

    for (size_t i = 0; !result && i < options->event_list_count; i++)
        result = add_sampled(list, options->event_lists[i], options, error);
    if (!result && options->off_cpu)
        result = add_off_cpu(list, *options, error);
    if (!result)
        result = add_tracking(list, error);
    if (!result)
        result = settle(list, &own->scope, error);
    vec_for_each(event, &list->events) {
        if (!result && options->event_list_count)
            refuse_dead_cycles(event);
        if (!result && event->problem)
            result = error_set(error, -event->problem, "cannot sample %s: %s", event->name,
                               event->reason.message);
    }
    return result;
}

static uint64_t expected_rate(const struct event_list *list)
{
    uint64_t rate = 0;

    vec_for_each(event, &list->events) {
        const struct perf_event_attr *attr = &event->parts.items[0].attr;

        if (attr->freq)
            rate += attr->sample_freq;
        else if (attr->sample_period)
            rate += attr_is_clock(attr) ? NS_PER_SECOND / attr->sample_period : GUESSED_RATE;
    }
    return rate;
}

/* Copies the events and the rings to where the caller sees them. Returns 0 or -ENOMEM. */
static int publish(struct sampler *sampler)
{
    struct sampler_counters *own = sampler->counters;

    vec_for_each(event, &own->events.events) {
        vec_for_each(part, &event->parts) {
            if (part->attr.sample_stack_user)
                part->attr.sample_stack_user = own->rings.stack_bytes;
        }

        struct sampler_event seen = {
            .name = event->name,
            .unit = event->scale ? "events" : event->unit,
            .attr = event->parts.items[0].attr,
        };
        seen.role = event->always_on           ? SAMPLER_TRACKING
                    : seen.attr.context_switch ? SAMPLER_OFF_CPU
                                               : SAMPLER_SAMPLES;
        if (vec_push(&sampler->events, seen))
            return -ENOMEM;
    }
    vec_for_each(ring, &own->rings.list) {
        if (vec_push(&sampler->rings, (struct sampler_ring){ring->base, ring->data_size, ring->fd}))
            return -ENOMEM;
    }
    return 0;
}

static int connect_counter(const struct sampler_counters *own, const struct counter *counter,
                           struct sampler_event *event, struct error *error)
{
    size_t ring = event->role == SAMPLER_TRACKING;
    uint64_t id = 0;

    for (int cpu = -1; (cpu = cpus_next(&own->scope.cpus, cpu)) < counter->cpu;)
        ring += 2;
    int result = perf_syscalls->control(counter->fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
    if (result < 0)
        return error_set(error, -result,
                         "the kernel gives a counter no id (%s); use Linux 4.1 or later",
                         strerror(-result));
    if (vec_push(&event->ids, id))
        return error_no_memory(error);
    return side_ring_connect(&own->rings.list.items[ring], counter->fd, error);
}

static int open_all(struct sampler *sampler, struct sampler_options options, struct error *error)
{
    struct sampler_counters *own = sampler->counters;

    if (choose_frequency(&options, &own->events.notices))
        return error_no_memory(error);
    int result = choose_events(own, &options, error);
    if (!result)
        result = sample_rings_open(&own->rings, &options, &own->scope.cpus,
                                   expected_rate(&own->events), &own->events.notices, error);
    if (!result && publish(sampler))
        result = error_no_memory(error);
    if (!result)
        result = counters_open(&own->counters, &own->events, &own->scope, error);
    for (size_t event = 0; event < sampler->events.count; event++) {
        vec_for_each(counter, &own->counters.list) {
            if (!result && counter->event == event)
                result = connect_counter(own, counter, &sampler->events.items[event], error);
        }
    }
    return result;
}

int sampler_open(const struct sampler_options *options, struct target *target,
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
    own->scope = *target_scope(target);
    own->scope.on_each_cpu = true; /* an inherited counter that follows its thread has no ring */

    int result = open_all(opened, *options, error);
    if (!result && notices_add_all(notices, &own->events.notices))
        result = error_no_memory(error);
    if (result)
        sampler_free(opened);
    else
        *sampler = opened;
    return result;
}

int sampler_enable(struct sampler *sampler, struct error *error)
{
    const struct sampler_counters *own = sampler->counters;

    return counters_enable(&own->counters, &own->scope, error);
}

void sampler_disable(struct sampler *sampler)
{
    struct error ignored;

    counters_disable(&sampler->counters->counters, &ignored);
}

int sampler_read_totals(struct sampler *sampler, size_t event, struct sampler_totals *totals,
                        struct error *error)
{
    *totals = (struct sampler_totals){
        .has_lost = sampler->events.items[event].attr.read_format & FORMAT_LOST,
    };
    vec_for_each(counter, &sampler->counters->counters.list) {
        struct reading reading = {0};
        int result = counter->event == event ? counter_read(counter, &reading, error) : 0;

        if (result)
            return result;
        totals->counted += reading.value;
        totals->lost += reading.lost;
    }
    return 0;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    vec_for_each(event, &sampler->events)
        vec_free(&event->ids);
    vec_free(&sampler->events);
    vec_free(&sampler->rings);
    counters_close(&sampler->counters->counters);
    sample_rings_close(&sampler->counters->rings);
    event_list_free(&sampler->counters->events);
    free(sampler->counters);
    free(sampler);
}

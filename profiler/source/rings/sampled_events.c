#include "profiler/source/rings/sampled_events.h"

#include <strings.h>

#include "internal/clock.h"
#include "internal/shell.h"
#include "internal/terms.h"
#include "notice/events.h"
#include "notice/sampling.h"
#include "os/kernel.h"
#include "profiler/perf/event_check.h"
#include "profiler/perf/probe.h"
#include "profiler/source/rings/sample_rings.h"
#include "profiler/target/target_text.h"

#define DEFAULT_FREQUENCY 999
#define GUESSED_RATE 4000      /* samples a second, where a period does not tell */
#define CLOCK_PERIOD_MIN 10000 /* the kernel's timer goes no lower, whatever the samples claim */
#define STANDBY_CPUS_MAX 16
#define CYCLE_RATE_MIN 10000000 /* no core is slower, so a lower measurement is a wrong one */

#define READING_GROUP_HINT \
    "-e '{cpu-clock,cycles,instructions}:S' still reads the counters at each sample"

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

static void ask_for_samples(struct event *event, enum call_graph call_graph)
{
    vec_for_each(part, &event->parts) {
        struct perf_event_attr *attr = &part->attr;

        stamp_records(attr);
        attr->sample_type |= PERF_SAMPLE_IP;
        attr->freq = !event->period;
        attr->sample_period = event->period ? event->period : event->frequency;
        /* With a fixed period, this flag makes software events sample every occurrence. */
        if (event->period <= 1)
            attr->sample_type |= PERF_SAMPLE_PERIOD;
        if (event->reads_group) {
            attr->sample_type |= PERF_SAMPLE_READ;
            attr->read_format |= FORMAT_GROUP;
        }
        if (call_graph != CALL_GRAPH_NONE)
            attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        if (call_graph != CALL_GRAPH_NONE && register_mask()) {
            attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
            attr->sample_regs_user = register_mask();
            attr->sample_stack_user = STACK_COPY_MAX;
        }
    }
}

bool sampled_event_is_read(const struct event_list *list, const struct event *event)
{
    return event->reads_group && event != list->events.items && event[-1].group == event->group;
}

static bool is_clock(const struct event *event)
{
    return event->parts.count && attr_is_clock(&event->parts.items[0].attr);
}

/*
 * At a frequency, the kernel predicts each period from the last ones, and a burst of a rare event
 * then gets a weight that is far off. So -F applies to rare events only where it has no other to
 * apply to.
 */
static bool frequency_is_for_rare_events(const struct event_list *list,
                                         const struct sampler_options *options)
{
    vec_for_each(event, &list->events) {
        if (!event->is_rare && !event->period && !event->frequency &&
            !sampled_event_is_read(list, event))
            return false;
    }
    return options->frequency;
}

static int limit_rate(struct event *event, struct notices *notices)
{
    uint64_t asked = event->frequency, limit = kernel_max_sample_rate();

    if (asked > limit) {
        event->frequency = limit;
        if (notices_add(notices, NOTICE(notice_rate_limited, .figures = {limit, asked})))
            return -ENOMEM;
    }
    if (!is_clock(event))
        return 0;
    if (event->frequency > NS_PER_SECOND / CLOCK_PERIOD_MIN)
        event->frequency = NS_PER_SECOND / CLOCK_PERIOD_MIN;
    else if (event->period && event->period < CLOCK_PERIOD_MIN)
        event->period = CLOCK_PERIOD_MIN;
    else
        return 0;
    return notices_add(notices, NOTICE(notice_period_raised, .subject = event->name,
                                       .figures = {CLOCK_PERIOD_MIN}));
}

static int choose_rates(struct event_list *list, const struct sampler_options *options,
                        struct error *error)
{
    bool rare_by_frequency = frequency_is_for_rare_events(list, options);

    vec_for_each(event, &list->events) {
        bool has_rate = event->period || event->frequency;

        if (sampled_event_is_read(list, event)) {
            if (has_rate)
                return error_set(error, EINVAL,
                                 "%s is only read when the first event of its group is sampled; "
                                 "give the rate to that one",
                                 event->name);
            vec_for_each(part, &event->parts) {
                stamp_records(&part->attr);
                part->attr.precise_ip = 0;
            }
            if (!sampled_event_is_read(list, event - 1) &&
                notices_add(&list->notices,
                            NOTICE(notice_group_is_read, .subject = event[-1].name)))
                return error_no_memory(error);
            continue;
        }
        if (!has_rate && options->period)
            event->period = options->period;
        else if (!has_rate && event->is_rare && !rare_by_frequency)
            event->period = 1;
        else if (!has_rate)
            event->frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
        if (limit_rate(event, &list->notices))
            return error_no_memory(error);
        ask_for_samples(event, options->call_graph);
    }
    return 0;
}

/*
 * At a frequency, the kernel starts with a period of 1 and corrects it as it goes, and a child
 * inherits whatever its parent has reached. Short processes then get almost no samples. The rate of
 * cycles is known beforehand, so they get the fixed period that gives the frequency at the core's
 * top speed.
 */
static void fix_period_of_cycles(struct event_part *part)
{
    struct perf_event_attr *attr = &part->attr;
    bool is_core_clock = attr_is_hardware(attr, PERF_COUNT_HW_CPU_CYCLES);

    if (!attr->freq || attr->exclude_user || attr->exclude_host ||
        !(is_core_clock || attr_is_hardware(attr, PERF_COUNT_HW_REF_CPU_CYCLES)))
        return;

    uint64_t rate = probe_cycle_rate(part);
    uint64_t top =
        1000 * (uint64_t)procfs_number(0, "/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq",
                                       part->pmu ? cpus_next(&part->pmu->cpus, -1) : 0);
    if (is_core_clock && top > rate)
        rate = top;
    if (rate >= CYCLE_RATE_MIN && rate > attr->sample_freq) {
        attr->sample_period = rate / attr->sample_freq;
        attr->freq = 0;
    }
}

/* Names are taken in any letter case, but the modifiers h and H, and p and P, differ. */
static bool are_named_alike(const struct event *a, const struct event *b)
{
    if (strcasecmp(a->name, b->name) != 0 || a->most_precise != b->most_precise)
        return false;
    return !a->parts.count || !b->parts.count ||
           memcmp(&a->parts.items[0].attr, &b->parts.items[0].attr,
                  sizeof(struct perf_event_attr)) == 0;
}

static int add_named(struct event_list *list, const char *text, struct error *error)
{
    size_t first = list->events.count, members = 0;
    int result = event_list_parse(list, text, error);

    for (size_t i = first; !result && i < list->events.count; i++) {
        const struct event *event = &list->events.items[i];

        for (size_t j = 0; j < i; j++)
            if (are_named_alike(&list->events.items[j], event))
                return error_set(error, EINVAL, "%s is named twice; give each event once",
                                 event->name);
        members = sampled_event_is_read(list, event) ? members + 1 : 1;
        if (members > GROUP_READ_MAX)
            return error_set(error, EINVAL, "a group with S holds at most %d events; split it",
                             GROUP_READ_MAX);
    }
    return result;
}

static int settle(struct event_list *list, const struct scope *scope, struct error *error)
{
    return event_check_settle(list, scope->whole_cpus ? &scope->cpus : NULL)
               ? error_no_memory(error)
               : 0;
}

static bool covers(const struct event *event, const struct scope *scope)
{
    struct cpus cpus;

    event_cpus(event, &cpus);
    return !event->partial || cpus_include(&cpus, &scope->cpus);
}

/* Fails with the reason why cycles would not give a profile of the whole target. */
static int try_cycles(const struct sampler_options *options, const struct scope *scope,
                      struct error *error)
{
    struct event_list attempt = {0};
    int result = event_list_parse(&attempt, "cycles", error);

    if (!result)
        result = choose_rates(&attempt, options, error);
    if (!result)
        result = settle(&attempt, scope, error);

    const struct event *cycles = attempt.events.items;
    if (!result && cycles->problem)
        result = error_set(error, -cycles->problem, "%s", cycles->reason.message);
    else if (!result && !covers(cycles, scope))
        result = error_set(error, ENODEV,
                           "it %s, and would miss the time on the others; " READING_GROUP_HINT,
                           cycles->reason.message);
    event_list_free(&attempt);
    return result ? result : probe_sampling("cycles", error);
}

static int add_default(struct event_list *list, const struct sampler_options *options,
                       const struct scope *scope, struct error *error)
{
    struct error cause, reason;
    int result = try_cycles(options, scope, &cause);

    if (!result)
        return event_list_parse(list, "cycles", error);
    if (result == -ERANGE || result == -ENOMEM)
        return error_set(error, -result, "%s", cause.message);
    /* The cause alone: its remedy is long, and the doctor gives it. */
    error_describe(&reason, "%.*s%s", (int)strcspn(cause.message, ";"), cause.message,
                   result == -NO_INTERRUPT ? "; " READING_GROUP_HINT : "");
    if (notices_add(&list->notices, NOTICE(notice_clock_for_cycles, .subject = "no usable PMU",
                                           .detail = reason.message)))
        return error_no_memory(error);
    return event_list_parse(list, "cpu-clock", error);
}

/* An event that was asked for by name has no fallback; but a run without samples would be wasted.
 */
static void refuse_dead_counters(struct event_list *list)
{
    struct error cause;
    bool has_probed = false;
    int result = 0;

    vec_for_each(event, &list->events) {
        const struct event_part *part = event->problem ? NULL : &event->parts.items[0];

        if (!part || sampled_event_is_read(list, event) ||
            !(attr_is_for_cores(&part->attr) || (part->pmu && part->pmu->is_core)))
            continue;
        if (!has_probed)
            result = probe_sampling("cycles", &cause);
        has_probed = true;
        /* The counters of a PMU share their interrupt. */
        if (result == -NO_INTERRUPT ||
            (result == -ENODATA && attr_is_hardware(&part->attr, PERF_COUNT_HW_CPU_CYCLES)))
            event_refuse(event, -result, "%s", cause.message);
    }
}

static int add_off_cpu(struct event_list *list, enum call_graph call_graph)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .context_switch = 1};
    struct event *event = event_list_add(list, "off-cpu", &attr);

    if (!event)
        return -ENOMEM;
    snprintf(event->unit, sizeof(event->unit), "nanoseconds");
    event->kernel_only = true;
    event->period = 1;
    ask_for_samples(event, call_graph);
    if (kernel_is_older_than(4, 17))
        return notices_add(&list->notices, NOTICE(notice_preemption_unknown, .subject = NULL));
    return 0;
}

/*
 * Some kernels give this tracepoint to the counters of the woken thread too, so that wakers outside
 * the target are seen. It is the only event whose raw data is asked for.
 */
static int add_blocking(struct event_list *list, enum call_graph call_graph, struct error *error)
{
    struct event_list waking = {0};
    struct perf_event_attr attr = {0};
    int result = event_list_parse(&waking, "sched:sched_waking", error);

    if (result == 0 && waking.events.items[0].problem)
        result = error_set(error, ENOENT, "--wakeups needs the scheduler's tracepoints: %s",
                           waking.events.items[0].reason.message);
    if (result == 0)
        attr = waking.events.items[0].parts.items[0].attr;
    event_list_free(&waking);
    if (result)
        return result;

    struct event *event = event_list_add(list, "blocking", &attr);
    if (!event)
        return error_no_memory(error);
    snprintf(event->unit, sizeof(event->unit), "nanoseconds");
    event->kernel_only = true;
    event->period = 1;
    ask_for_samples(event, call_graph);
    event->parts.items[0].attr.sample_type |= PERF_SAMPLE_RAW;
    return 0;
}

/* Returns 0 or -ENOMEM. */
static int add_dummy(struct event_list *list, const char *name, size_t *position)
{
    struct perf_event_attr attr = attr_dummy();

    stamp_records(&attr);
    attr.read_format = FORMAT_TIMES;
    *position = list->events.count;
    return event_list_add(list, name, &attr) ? 0 : -ENOMEM;
}

static int add_tracking(struct sampled_events *events)
{
    if (add_dummy(&events->list, "tracking", &events->tracking))
        return -ENOMEM;

    struct event *event = &events->list.events.items[events->tracking];
    struct perf_event_attr *attr = &event->parts.items[0].attr;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
    attr->read_format |= FORMAT_LOST;
    event->always_on = true;
    return 0;
}

/* Linux does from 6.12. */
static bool kernel_reads_inherited_groups(void)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};

    request.attr.disabled = request.attr.inherit = 1;
    request.attr.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    return try_request(&request) == 0;
}

static int add_presences(struct sampled_events *events, const struct scope *scope)
{
    struct event_list *list = &events->list;
    bool inherits = !scope->whole_cpus && (scope->pid_count || scope->tids_inherit);
    bool has_partial = false, has_followed = false;

    vec_for_each(event, &list->events) {
        event->not_inherited = event->reads_group && inherits && !kernel_reads_inherited_groups();
        has_followed |= event->not_inherited;
        has_partial |= !covers(event, scope);
    }
    if ((has_partial || has_followed) && add_dummy(list, "presence", &events->presence))
        return -ENOMEM;
    if (has_followed && add_dummy(list, "followed presence", &events->followed_presence))
        return -ENOMEM;
    if (has_followed)
        list->events.items[events->followed_presence].not_inherited = true;
    return 0;
}

/*
 * An open counter cannot be changed, so each gets a standby that leaves out the user's chain. Every
 * new thread pays for one on each CPU, which on a large machine outweighs the saving, and attaching
 * would need a descriptor for each. A counter at a frequency would begin its search for a period
 * again, and a precise one needs the chain for the interrupt's address. Returns 0 or -ENOMEM.
 */
static int add_standbys(struct event_list *list, const struct scope *scope)
{
    if (!scope->before_exec || scope->whole_cpus || cpus_count(&scope->cpus) > STANDBY_CPUS_MAX)
        return 0;
    vec_for_each(event, &list->events) {
        bool is_suited = !event->group && !event->is_rare;
        size_t count = event->parts.count;

        vec_for_each(part, &event->parts)
            is_suited &= part->attr.sample_stack_user && !part->attr.precise_ip &&
                         (is_clock(event) || (attr_is_for_cores(&part->attr) && !part->attr.freq));
        for (size_t i = 0; is_suited && i < count; i++) {
            struct event_part standby = event->parts.items[i];

            standby.is_standby = true;
            standby.attr.exclude_callchain_user = 1;
            if (vec_push(&event->parts, standby))
                return -ENOMEM;
        }
    }
    return 0;
}

static int suggest_reading_group(const struct event_list *list, const struct event *refused,
                                 const struct target *target, struct error *error)
{
    struct buffer group = {0}, command = {0};

    buffer_append_text(&group, "{cpu-clock");
    vec_for_each(event, &list->events) {
        /* A name with a rate of its own would be refused as a member. */
        bool has_rate = strcasestr(event->name, "period=") || strcasestr(event->name, "freq=");

        if (event->problem == -NO_INTERRUPT || (!event->problem && event_takes_counter(event)))
            buffer_printf(&group, ",%s",
                          has_rate && *event->plain_name ? event->plain_name : event->name);
    }
    buffer_append_text(&group, "}:S");
    buffer_append_text(&command, "pmcprof record -e");
    shell_append_word(&command, buffer_text(&group));
    target_spec_describe(target_spec(target), &command);
    error_describe(
        error,
        "cannot sample %s: %s; to sample on the clock and read the counters each time, run: %s",
        refused->name, refused->reason.message, buffer_text(&command));
    buffer_free(&group);
    buffer_free(&command);
    return -EOPNOTSUPP;
}

static bool counts_on_any(const struct event *event, const struct cpus *cpus)
{
    vec_for_each(part, &event->parts) {
        cpus_for_each(cpu, cpus) {
            if (!part->pmu || cpus_has(&part->pmu->cpus, cpu))
                return true;
        }
    }
    return false;
}

static int report_problem(const struct event_list *list, const struct target *target,
                          struct error *error)
{
    vec_for_each(event, &list->events) {
        struct cpus cpus;

        if (event->problem == -NO_INTERRUPT)
            return suggest_reading_group(list, event, target, error);
        if (event->problem)
            return error_set(error, -event->problem, "cannot sample %s: %s", event->name,
                             event->reason.message);
        event_cpus(event, &cpus);
        if (!counts_on_any(event, &target_scope(target)->cpus))
            return error_set(error, ENODEV,
                             "cannot sample %s: it counts only on CPUs %s; give -C one of those",
                             event->name, cpus_format(&cpus).text);
    }
    return 0;
}

int sampled_events_choose(const struct sampler_options *options, const struct target *target,
                          struct sampled_events *events, struct error *error)
{
    const struct scope *scope = target_scope(target);
    struct event_list *list = &events->list;

    *events = (struct sampled_events){0};
    int result = options->event_list_count ? 0 : add_default(list, options, scope, error);
    for (size_t i = 0; !result && i < options->event_list_count; i++)
        result = add_named(list, options->event_lists[i], error);
    /* The probes come before the rates, because their own samples can lower the kernel's limit. */
    if (!result && options->event_list_count)
        refuse_dead_counters(list);
    if (!result)
        result = choose_rates(list, options, error);
    if (!result && options->off_cpu && add_off_cpu(list, options->call_graph))
        result = error_no_memory(error);
    if (!result && options->wakeups)
        result = add_blocking(list, options->call_graph, error);
    if (!result && add_tracking(events))
        result = error_no_memory(error);
    if (!result)
        result = settle(list, scope, error);
    if (!result)
        result = report_problem(list, target, error);
    if (result)
        return result;
    vec_for_each(event, &list->events) {
        vec_for_each(part, &event->parts)
            fix_period_of_cycles(part);
    }
    if (options->call_graph == CALL_GRAPH_DWARF && add_standbys(list, scope))
        return error_no_memory(error);
    return add_presences(events, scope) ? error_no_memory(error) : 0;
}

uint64_t sampled_events_rate(const struct sampled_events *events)
{
    uint64_t rate = 0;

    vec_for_each(event, &events->list.events) {
        rate += event->frequency;
        if (event->period)
            rate += is_clock(event) ? NS_PER_SECOND / event->period : GUESSED_RATE;
    }
    return rate;
}

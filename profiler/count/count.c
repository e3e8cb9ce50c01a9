#include "profiler/count/count.h"

#include "internal/clock.h"
#include "profiler/perf/diagnosis.h"

/* In this time any running core passes cycles and completes instructions. */
#define LONG_ENOUGH NS_PER_MS

const char *status_name(enum pmc_status status)
{
    static const char *const names[] = {
        [PMC_COUNTED] = "counted",
        [PMC_SCALED] = "scaled",
        [PMC_IDLE] = "idle",
        [PMC_NOT_SCHEDULED] = "not-scheduled",
        [PMC_UNSUPPORTED] = "unsupported",
        [PMC_DENIED] = "denied",
    };

    return names[status];
}

uint64_t reading_estimate(const struct reading *reading)
{
    if (reading->running >= reading->enabled)
        return reading->value;

    double estimate =
        (double)reading->value * ((double)reading->enabled / (double)reading->running);
    return estimate < 0x1p64 ? (uint64_t)(estimate + 0.5) : UINT64_MAX;
}

void reading_add(struct reading *sum, const struct reading *more)
{
    sum->value += more->value;
    sum->enabled += more->enabled;
    sum->running += more->running;
}

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

void reading_subtract(struct reading *reading, const struct reading *earlier)
{
    reading->value = less(reading->value, earlier->value);
    reading->enabled = less(reading->enabled, earlier->enabled);
    reading->running = less(reading->running, earlier->running);
}

static const char *why_idle(const struct count *count, const struct circumstances *circumstances)
{
    const struct scope *scope = circumstances->scope;

    if (!circumstances->was_started)
        return "counting had not started";
    if (count->cpu >= 0)
        return scope->whole_cpus && !scope->cgroup_fd ? "the CPU was offline"
                                                      : "the target did not run on this CPU";
    if (count->tid >= 0)
        return "the thread did not run: it was asleep, stopped or waiting for a CPU";
    if (scope->tid_count && !scope->tids_inherit)
        return "the thread did not run: it was asleep, stopped or waiting for a CPU; if the work "
               "is in other threads, count the whole process";
    if (scope->pid_count && !scope->query)
        return "no thread of the process ran: it was asleep, stopped or waiting for a CPU; child "
               "processes that existed already are counted only with --subprocesses";
    return "the target did not run: it was asleep, stopped or waiting for a CPU";
}

static unsigned rivals_of(const struct event *event, const struct event_list *list)
{
    unsigned rivals = 0;

    vec_for_each(other, &list->events)
        rivals += other != event && !other->problem && event_takes_counter(other);
    return rivals;
}

static void explain_unscheduled(const struct event *event, const struct event_list *list,
                                struct error *reason)
{
    bool watchdog = procfs_number(0, SYSCTL_DIRECTORY "nmi_watchdog") > 0;
    const char *also = watchdog ? "; 'sudo sysctl kernel.nmi_watchdog=0' frees one counter" : "";

    if (event->group)
        error_describe(
            reason, "its group never fitted on the PMU's free counters; split the group%s", also);
    else if (rivals_of(event, list))
        error_describe(
            reason, "its turn on the PMU never came; measure for longer, or fewer events%s", also);
    else
        error_describe(reason, "other programs held every counter of the PMU; stop them%s", also);
}

static void explain_scaling(const struct event *event, const struct event_list *list,
                            const struct reading *reading, struct error *reason)
{
    unsigned rivals = rivals_of(event, list);
    double share = 100.0 * (double)reading->running / (double)reading->enabled;
    int decimals = share < 1 || share > 99 ? 2 : 0;

    if (rivals)
        error_describe(reason, "shared the PMU with %u other event%s; ran %.*f%% of the time",
                       rivals, rivals == 1 ? "" : "s", decimals, share);
    else
        error_describe(reason, "shared the PMU with other programs; ran %.*f%% of the time",
                       decimals, share);
}

/* Cycles or instructions, with nothing excluded that could explain a zero. */
static bool cannot_be_zero(const struct event *event)
{
    const struct perf_event_attr *attr = &event->parts.items[0].attr;
    uint32_t code = (uint32_t)attr->config;

    return attr->type == PERF_TYPE_HARDWARE && !attr->exclude_kernel && !attr->exclude_user &&
           (code == PERF_COUNT_HW_CPU_CYCLES || code == PERF_COUNT_HW_INSTRUCTIONS);
}

static void explain_zero(const struct event *event, const struct scope *scope, uint64_t running,
                         struct verdict *verdict)
{
    bool is_brief = running < LONG_ENOUGH;

    if (!is_brief && cannot_be_zero(event)) {
        verdict->status = PMC_UNSUPPORTED;
        verdict->has_value = false;
        error_describe(&verdict->reason,
                       "the PMU accepts the event but never counts it: it is "
                       "switched off, or only emulated; use cpu-clock, and see 'pmcprof doctor'");
        return;
    }
    error_describe(
        &verdict->reason, "%s%s%s%s",
        is_brief ? "counted for under a millisecond, in which it did not happen"
                 : "it did not happen",
        verdict->status == PMC_SCALED ? " during its turns on the PMU" : "",
        !is_brief && event_takes_counter(event) ? ", or this core does not implement it" : "",
        scope->tid_count && !scope->tids_inherit ? "; other threads were not counted" : "");
}

static void judge_reading(const struct count *count, const struct circumstances *circumstances,
                          struct verdict *verdict)
{
    const struct event *event = &circumstances->events->events.items[count->event];
    const struct reading *reading = &count->reading;

    if (event->partial && !reading->enabled && !reading->value && count->cpu < 0 &&
        circumstances->was_started) {
        verdict->status = PMC_NOT_SCHEDULED;
        error_describe(&verdict->reason,
                       "the target never ran where the event counts; pin it with taskset");
        return;
    }
    if (!reading->enabled && !reading->value) {
        verdict->status = PMC_IDLE;
        verdict->has_value = true;
        error_describe(&verdict->reason, "%s", why_idle(count, circumstances));
        return;
    }
    if (!reading->running && !reading->value) {
        verdict->status = PMC_NOT_SCHEDULED;
        explain_unscheduled(event, circumstances->events, &verdict->reason);
        return;
    }

    bool took_turns = reading->running && reading->running < reading->enabled;
    verdict->status = took_turns ? PMC_SCALED : PMC_COUNTED;
    verdict->has_value = true;
    verdict->value = took_turns ? reading_estimate(reading) : reading->value;
    if (!reading->value)
        explain_zero(event, circumstances->scope, reading->running, verdict);
    else if (took_turns)
        explain_scaling(event, circumstances->events, reading, &verdict->reason);
}

void count_judge(const struct count *count, const struct circumstances *circumstances,
                 struct verdict *verdict)
{
    const struct event *event = &circumstances->events->events.items[count->event];
    char *reason = verdict->reason.message;

    *verdict = (struct verdict){.status = is_denial(event->problem) ? PMC_DENIED : PMC_UNSUPPORTED};
    if (!event->problem && !count->has_counter)
        error_describe(&verdict->reason, "its PMU is not read on %s",
                       count->cpu >= 0 ? "this CPU" : "the chosen CPUs");
    else if (!event->problem)
        judge_reading(count, circumstances, verdict);

    size_t used = strlen(reason);
    if (event->reason.message[0] && verdict->status != PMC_IDLE)
        snprintf(reason + used, sizeof(verdict->reason.message) - used, "%s%s", used ? "; " : "",
                 event->reason.message);
}

static bool covers_the_same(const struct event *a, const struct event *b)
{
    if (a->problem || b->problem || a->parts.count != b->parts.count)
        return false;

    const struct event_part *x = &a->parts.items[0], *y = &b->parts.items[0];
    return x->pmu == y->pmu && x->attr.exclude_user == y->attr.exclude_user &&
           x->attr.exclude_kernel == y->attr.exclude_kernel;
}

bool count_find_ratio(const struct event_list *list, size_t event, struct ratio *ratio)
{
    const struct event *numerator = &list->events.items[event];
    bool found = false;

    for (size_t i = 0; i < list->events.count; i++) {
        const struct event *other = &list->events.items[i];

        if ((!found || (other->group && other->group == numerator->group)) &&
            covers_the_same(numerator, other) &&
            ratio_between(numerator->plain_name, other->plain_name, ratio)) {
            ratio->numerator = event;
            ratio->denominator = i;
            found = true;
        }
    }
    return found;
}

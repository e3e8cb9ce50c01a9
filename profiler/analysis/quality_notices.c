/* The warnings about an event's samples. Each notice gives a figure, a cause and a remedy. */
#include "internal/clock.h"
#include "profiler/analysis/module_advice.h"
#include "profiler/analysis/sample_quality.h"
#include "profiler/model/text.h"

#define LOW_COVERAGE 0.9
/* Each counter ends part-way through a period, so a gap of a few periods means nothing. */
#define HARMLESS_PERIODS 10
/* Some kernels drop a few samples although the ring has room, so no remedy would help. */
#define HARMLESS_LOSS 0.001
#define FEW_SAMPLES 100
/* A copy up to this size, such as that of --call-graph fp, is not what fills a ring. */
#define SMALL_COPY_BYTES 1024
/* Below this share, truncated stacks are only counted; the whole-stack figure shows them. */
#define NOTABLE_TRUNCATION 0.005
/* Every process lacks a user stack during exec and exit, so a small share of those is normal. */
#define NOTABLE_WITHOUT_USER_STATE 0.05
#define NOTABLE_UNCOVERED 0.005
#define MAX_TRUNCATIONS_EXPLAINED 4

#define STACKLESS_WAITS                                                                          \
    "the wait was under way when sampling began or resumed, and its stack could not be read in " \
    "time, or the thread had no user stack, as during exec or exit; the time still counts"

struct judged_event {
    const struct sample_quality *quality;
    const struct catalog *catalog;
    const struct event_info *event;
    const char *name;
    const char *unit;
    struct notices *notices;
};

static bool is_clock(const struct judged_event *subject)
{
    return strcmp(subject->unit, "nanoseconds") == 0;
}

/* What one sample stands for, or 0 when there is no telling. */
static double usual_period(const struct judged_event *subject)
{
    const struct cost *recorded = &subject->quality->recorded;

    if (subject->event->period)
        return (double)subject->event->period;
    if (subject->event->frequency && is_clock(subject))
        return (double)NS_PER_SECOND / (double)subject->event->frequency;
    return recorded->samples ? (double)recorded->weight / (double)recorded->samples : 0;
}

/* The timer sampler's rate is the kernel's tick, and it has no rings. */
static bool is_by_timers(const struct judged_event *subject)
{
    return *catalog_fact(subject->catalog, "timers");
}

static const char *sample_faster(const struct judged_event *subject)
{
    if (is_by_timers(subject))
        return "sample faster with perf events";
    return catalog_rate_advice(subject->catalog, subject->event, true);
}

static const char *sample_slower(const struct judged_event *subject)
{
    return catalog_rate_advice(subject->catalog, subject->event, false);
}

static bool gap_is_harmless(const struct judged_event *subject)
{
    double gap = (double)subject->event->totals.counted - (double)subject->quality->recorded.weight;

    return gap <= HARMLESS_PERIODS * usual_period(subject);
}

/* Only the clocks go on counting in a mode that is excluded from sampling. */
static bool hides_kernel_time(const struct judged_event *subject)
{
    return subject->event->user_only && is_clock(subject);
}

/* perf also adds the modifier by itself, when it may not sample the kernel. */
static bool chose_user_mode(const struct judged_event *subject)
{
    return strchr(strchrnul(subject->name, ':'), 'u') && *catalog_fact(subject->catalog, "rings");
}

static bool recorder_found(const struct judged_event *subject, enum notice_topic topic)
{
    return notices_have_topic(&subject->catalog->notices, topic);
}

static bool seems_asleep(const struct judged_event *subject)
{
    const struct event_totals *totals = &subject->event->totals;
    uint64_t duration = catalog_sampled_time(subject->catalog);

    /* No core runs slower than a cycle in 10 ns, so the same test serves for cycles. */
    return totals->has_counted && duration >= 50 * NS_PER_MS && totals->counted < duration / 10 &&
           totals->times.enabled + totals->times.uncovered < duration / 10 &&
           (is_clock(subject) || strcmp(subject->unit, "cycles") == 0);
}

static const char *where_waits_show(const struct judged_event *subject)
{
    vec_for_each(event, &subject->catalog->events)
        if (event->is_off_cpu)
            return "the event off-cpu";
    return "record --off-cpu";
}

static void describe_gap(const struct judged_event *subject, struct buffer *text)
{
    const struct event_totals *totals = &subject->event->totals;
    uint64_t samples = subject->quality->recorded.samples;

    if (totals->lost > samples / 20)
        buffer_printf(text, "the lost samples would explain more; %s", sample_slower(subject));
    else if (totals->throttled)
        buffer_printf(text, "the kernel throttled sampling; %s", sample_slower(subject));
    else if (is_by_timers(subject))
        buffer_printf(text, "timers miss the rest%s; perf events would sample it",
                      hides_kernel_time(subject) ? ", such as time in the kernel" : "");
    else if (hides_kernel_time(subject) && chose_user_mode(subject))
        buffer_printf(text,
                      "the rest is time in the kernel, which the event's :u leaves out, or in "
                      "threads shorter than one period (%s)",
                      sample_faster(subject));
    else if (hides_kernel_time(subject))
        buffer_printf(text,
                      "the rest is time in the kernel, which was not sampled (record as root, or "
                      "with kernel.perf_event_paranoid=1), or in threads shorter than one period "
                      "(%s)",
                      sample_faster(subject));
    else if (!samples && !is_clock(subject))
        buffer_printf(text, "the counter's interrupt seems not to arrive; 'pmcprof doctor' checks "
                            "it, and -e cpu-clock needs none");
    else
        buffer_printf(
            text,
            "the likely cause is threads that end within their first period (%s, or "
            "record with -a)%s, or a host that paused this virtual machine",
            subject->event->frequency && !is_clock(subject) && strcmp(subject->unit, "cycles") != 0
                ? "give the event a fixed period"
                : sample_faster(subject),
            is_clock(subject) ? ", threads that run for only microseconds at a time" : "");
}

static void describe_silence(const struct judged_event *subject, struct buffer *text)
{
    const struct event_totals *totals = &subject->event->totals;
    struct figure duration =
        text_amount((double)catalog_sampled_time(subject->catalog), "nanoseconds");
    struct figure counted = text_amount((double)totals->counted, subject->unit);
    bool is_brief = catalog_sampled_time(subject->catalog) < 50 * NS_PER_MS;

    if (*catalog_fact(subject->catalog, "filtered")) {
        buffer_printf(text, "none passed the filters that made this recording");
    } else if (recorder_found(subject, TOPIC_NEVER_MEASURED)) {
        buffer_printf(text, "sampling was never switched on");
    } else if (subject->event->is_off_cpu) {
        buffer_printf(text, "no thread left its CPU in %s", duration.text);
    } else if (totals->lost) {
        buffer_printf(text, "all were lost");
    } else if (subject->catalog->incomplete) {
        buffer_printf(text, "the recording ends before the first");
    } else if (recorder_found(subject, TOPIC_WORK_ELSEWHERE)) {
        buffer_printf(text, "the work was done by child processes, which were left out");
    } else if (totals->times.enabled && !totals->times.running) {
        buffer_printf(
            text,
            "it never got a counter of the PMU; split its group, sample fewer events, or stop "
            "other profilers (on x86, 'sudo sysctl kernel.nmi_watchdog=0' frees one counter)");
    } else if (!totals->counted && totals->times.uncovered > totals->times.enabled) {
        buffer_printf(text, "the target ran where the event had no counter");
    } else if (seems_asleep(subject) && recorder_found(subject, TOPIC_STARVED)) {
        buffer_printf(text, "the target was waiting for a CPU, and used %s in %s", counted.text,
                      duration.text);
    } else if (seems_asleep(subject)) {
        buffer_printf(text,
                      "the target was most likely asleep, using %s in %s; %s shows where it waits",
                      counted.text, duration.text, where_waits_show(subject));
    } else if (!totals->has_counted) {
        buffer_printf(text, "the target was asleep or waiting for a CPU, or its run too short");
    } else if (!totals->counted && !is_brief) {
        buffer_printf(text, "the event never occurred in %s; 'pmcprof stat' shows which do",
                      duration.text);
    } else if (is_brief || gap_is_harmless(subject)) {
        buffer_printf(text, "the run was too short, with %s counted in %s; run it longer, or %s",
                      counted.text, duration.text, sample_faster(subject));
    } else {
        buffer_printf(text, "although %s were counted, ", counted.text);
        describe_gap(subject, text);
    }
}

static int explain_coverage(const struct judged_event *subject)
{
    const struct sample_quality *quality = subject->quality;
    double coverage = sample_quality_coverage(quality, subject->event);
    struct buffer text = {0};

    if (!quality->recorded.samples) {
        buffer_printf(&text, "%s has no samples: ", subject->name);
        describe_silence(subject, &text);
    } else if (coverage >= 0 && coverage < LOW_COVERAGE && !gap_is_harmless(subject)) {
        buffer_printf(&text, "%s: coverage is low, as samples explain only %s of the %s counted: ",
                      subject->name, text_percent(coverage, 1).text,
                      text_amount((double)subject->event->totals.counted, subject->unit).text);
        describe_gap(subject, &text);
    } else if (quality->recorded.samples < FEW_SAMPLES && subject->event->frequency &&
               !subject->event->is_off_cpu) {
        buffer_printf(&text, "%s has only %s, so its shares are rough; ", subject->name,
                      text_samples(quality->recorded.samples).text);
        if (recorder_found(subject, TOPIC_WORK_ELSEWHERE))
            buffer_printf(&text, "busy child processes were left out");
        else if (seems_asleep(subject) && recorder_found(subject, TOPIC_STARVED))
            buffer_printf(&text, "the target was mostly waiting for a CPU");
        else if (seems_asleep(subject))
            buffer_printf(&text, "the target seems to have been mostly asleep, and %s shows where",
                          where_waits_show(subject));
        else if (is_by_timers(subject))
            buffer_printf(&text, "run the target longer");
        else
            buffer_printf(&text, "run the target longer, or %s", sample_faster(subject));
    } else {
        return 0;
    }
    return notices_take_text(subject->notices, &text);
}

static int explain_counter_times(const struct judged_event *subject)
{
    const struct counter_times *times = &subject->event->totals.times;
    double all = (double)times->enabled + (double)times->uncovered;

    if (event_scale(subject->event) != 1 &&
        notices_add_text(subject->notices,
                         "%s is multiplexed: it had a counter for %s of the time, so its weights "
                         "are scaled up by %.2f and are estimates; sample fewer events at once",
                         subject->name,
                         text_percent((double)times->running, (double)times->enabled).text,
                         event_scale(subject->event)))
        return -ENOMEM;
    if ((double)times->uncovered <= NOTABLE_UNCOVERED * all)
        return 0;
    return notices_add_text(
        subject->notices,
        "%s leaves out %s of the CPU time, which was spent where it had no counter", subject->name,
        text_percent((double)times->uncovered, all).text);
}

static bool copy_could_be_smaller(const struct judged_event *subject)
{
    static const char words[] = "stack copies of ";
    const char *size = strstr(catalog_fact(subject->catalog, "rings"), words);

    if (size)
        return strtoul(size + strlen(words), NULL, 10) > SMALL_COPY_BYTES;
    /* Of perf's recordings, only those with copies have stacks that are whole by tables. */
    return subject->quality->whole_by[MEANS_TABLES].samples > subject->quality->shown.samples / 2;
}

static void advise_on_full_rings(const struct judged_event *subject, struct buffer *text)
{
    buffer_printf(text, "most likely because the recorder fell behind; ");
    /* Waits have no rate to lower: every switch is a sample. */
    if (!subject->event->is_off_cpu)
        buffer_printf(text, "%s, or ", sample_slower(subject));
    buffer_printf(text, "enlarge the rings with -m");
    if (copy_could_be_smaller(subject))
        buffer_printf(text, "; a smaller --call-graph dwarf,BYTES helps too");
}

static int explain_losses(const struct judged_event *subject)
{
    uint64_t lost = subject->event->totals.lost;
    double taken = (double)lost + (double)subject->quality->recorded.samples;
    struct buffer text = {0};

    if (!lost)
        return 0;
    buffer_printf(&text, "%s: %s (%s) lost, ", subject->name, text_samples(lost).text,
                  text_percent((double)lost, taken).text);
    if ((double)lost < HARMLESS_LOSS * taken)
        buffer_printf(&text, "too few to move any share; nothing needs mending");
    else if (is_by_timers(subject))
        buffer_printf(&text, "because the recorder fell behind; %s", sample_slower(subject));
    else
        advise_on_full_rings(subject, &text);
    return notices_take_text(subject->notices, &text);
}

static int explain_throttling(const struct judged_event *subject)
{
    const struct event_totals *totals = &subject->event->totals;

    if (!totals->throttled)
        return 0;
    return notices_add_text(
        subject->notices,
        "%s: the kernel throttled sampling %s, so busy moments count too little; "
        "%s, or raise kernel.perf_event_max_sample_rate",
        subject->name, text_amount((double)totals->throttled, "times").text,
        sample_slower(subject));
}

static void describe_truncation(const struct catalog *catalog, const struct truncation *truncation,
                                struct buffer *text)
{
    static const char *const causes[STACK_END_COUNT] = {
        [STACK_COPY_EXHAUSTED] = "recursion or large local arrays outgrew the kernel's copy, which "
                                 "--call-graph dwarf,65528 makes largest",
        [STACK_LARGEST_COPY_EXHAUSTED] = "recursion or large local arrays outgrew the largest copy "
                                         "that the kernel makes",
        [STACK_PAGE_NOT_COPIED] = "the kernel's copy stopped at a page that the thread had not "
                                  "touched, as in a large local array or a new process",
        [STACK_SAMPLED_LATE] =
            "a precise sample's stack is copied some instructions after its "
            "address is taken, and had changed by then, so short functions may also "
            "have the next call's callers; for exact callers, leave out the "
            "event's p modifiers",
        [STACK_NO_RULE] = "its code has no unwind information; ",
        [STACK_NO_FILE] = "",
        [STACK_BAD_FRAME] = "unwinding led to no caller, as after a switch of stacks or with a "
                            "wrong table; ",
        [STACK_ALTERNATE_STACK] =
            "the code had left its callers' stack, as in a throw, a switch of fibers or a language "
            "runtime; a signal handler shows them if installed without SA_ONSTACK",
        [STACK_CHAIN_BROKEN] = "the frame-pointer chain ends there; record with --call-graph "
                               "dwarf, or ",
        [STACK_TOO_DEEP] = "they have more frames than the limit, which for frame pointers is "
                           "kernel.perf_event_max_stack, and for Python about 1,200",
        [STACK_SHORTENED] = "the recorder cut them to keep up; sample less often",
        [STACK_NO_USER_STATE] = "the thread had no user stack, as during exec or exit; nothing "
                                "needs mending",
    };
    const struct module_info *module = &catalog->modules.items[truncation->module];

    buffer_printf(text, "%s: %s", catalog_text(catalog, module->name), causes[truncation->end]);
    if (truncation->end == STACK_NO_RULE || truncation->end == STACK_BAD_FRAME)
        advise_on_missing_rules(catalog, module, text);
    if (truncation->end == STACK_NO_FILE)
        advise_on_missing_file(catalog, module, text);
    if (truncation->end == STACK_CHAIN_BROKEN)
        advise_on_broken_chain(module, text);
    if (truncation->end == STACK_COPY_EXHAUSTED || truncation->end == STACK_PAGE_NOT_COPIED ||
        truncation->end == STACK_LARGEST_COPY_EXHAUSTED)
        advise_on_short_copy(catalog, module, truncation->end, text);
}

static bool is_usual(const struct sample_quality *quality, enum stack_end end)
{
    return end == STACK_NO_USER_STATE &&
           (double)quality->ends[end] <=
               NOTABLE_WITHOUT_USER_STATE * (double)quality->shown.samples;
}

/* The largest that ranks below `previous`, which may be NULL. */
static const struct truncation *next_truncation(const struct sample_quality *quality,
                                                const struct truncation *previous)
{
    const struct truncation *next = NULL;

    vec_for_each(truncation, &quality->truncations) {
        bool ranks_below = !previous || truncation->samples < previous->samples ||
                           (truncation->samples == previous->samples && truncation > previous);

        if (ranks_below && !is_usual(quality, truncation->end) &&
            (!next || truncation->samples > next->samples))
            next = truncation;
    }
    return next;
}

static int explain_truncations(const struct judged_event *subject)
{
    const struct sample_quality *quality = subject->quality;
    double samples = (double)quality->unwound.samples;
    uint64_t left = quality->unwound.samples - quality->ends[STACK_WHOLE];
    const struct truncation *truncation = NULL;

    if (is_usual(quality, STACK_NO_USER_STATE))
        left -= quality->ends[STACK_NO_USER_STATE];
    if (sample_quality_whole_share(quality) >= 1 - NOTABLE_TRUNCATION)
        return 0;
    for (int told = 0; (double)left > NOTABLE_TRUNCATION * samples; told++) {
        struct buffer text = {0};

        truncation = next_truncation(quality, truncation);
        if (!truncation || told == MAX_TRUNCATIONS_EXPLAINED)
            return notices_add_text(
                subject->notices,
                "%s: another %s of stacks are truncated elsewhere; --format json "
                "lists where",
                subject->name, text_percent((double)left, samples).text);
        buffer_printf(&text, "%s: %s of stacks are truncated in ", subject->name,
                      text_percent((double)truncation->samples, samples).text);
        if (subject->event->is_off_cpu && truncation->end == STACK_NO_USER_STATE)
            buffer_printf(&text, "%s: %s",
                          catalog_text(subject->catalog,
                                       subject->catalog->modules.items[truncation->module].name),
                          STACKLESS_WAITS);
        else
            describe_truncation(subject->catalog, truncation, &text);
        if (notices_take_text(subject->notices, &text))
            return -ENOMEM;
        left -= truncation->samples;
    }
    return 0;
}

static int explain_unconfirmed_joins(const struct judged_event *subject)
{
    double joined = (double)subject->quality->unconfirmed_joins;
    double samples = (double)subject->quality->unwound.samples;

    if (joined <= NOTABLE_TRUNCATION * samples)
        return 0;
    return notices_add_text(subject->notices,
                            "%s: %s of stacks outgrew perf's copy and have the outer frames of "
                            "another sample, which may be the wrong callers; pmcprof record checks "
                            "such frames against the running program",
                            subject->name, text_percent(joined, samples).text);
}

int sample_quality_explain(const struct sample_quality *quality, const struct catalog *catalog,
                           uint32_t event, struct notices *notices)
{
    const struct event_info *info = &catalog->events.items[event];
    struct judged_event subject = {
        .quality = quality,
        .catalog = catalog,
        .event = info,
        .name = catalog_text(catalog, info->name),
        .unit = catalog_text(catalog, info->unit),
        .notices = notices,
    };

    if (catalog_event_only_tracks(catalog, event))
        return 0;
    if (explain_counter_times(&subject) || explain_losses(&subject) ||
        explain_throttling(&subject) || explain_coverage(&subject) ||
        explain_truncations(&subject) || explain_unconfirmed_joins(&subject))
        return -ENOMEM;
    return 0;
}

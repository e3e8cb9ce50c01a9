#include "profiler/resolve/waits.h"

#include "internal/clock.h"
#include "notice/sampling.h"

/* A smaller difference is within the noise of sampling. */
#define NOTABLE_PERIODS 10
#define NOTABLE_SHARE 0.02
/* The kernel puts off by this much a sample that fell due inside a switch. */
#define MAX_NS_LOST_AT_SWITCH 10000
/* A thread's samples lack more than this only for other causes, which no wait must hide. */
#define MAX_PERIODS_OWED 8

void waits_init(struct waits *waits, struct stack_builder *builder)
{
    *waits = (struct waits){
        .builder = builder, .event = NO_ID, .clock_event = NO_ID, .blocking_event = NO_ID};
    memset(waits->label_locations, 0xff, sizeof(waits->label_locations));
}

void waits_add_event(struct waits *waits, uint32_t event)
{
    const struct catalog *catalog = waits->builder->catalog;
    const struct event_info *info = &catalog->events.items[event];

    waits->are_sampled |= info->is_off_cpu && info->frequency;
    if (info->is_off_cpu)
        *(waits->event == NO_ID ? &waits->event : &waits->blocking_event) = event;
    else if (waits->clock_event == NO_ID &&
             strcmp(catalog_text(catalog, info->unit), "nanoseconds") == 0)
        waits->clock_event = event;
}

void waits_note_sample(struct waits *waits, struct sampled_thread *thread,
                       const struct sample *sample)
{
    /* A sample can land inside the switch itself, so it does not show that a wait has ended. */
    if (thread->wait_state == WAIT_UNKNOWN)
        thread->wait_state = WAIT_NONE;
    if (sample->event == waits->clock_event && thread->switched_in) {
        thread->overcount += (int64_t)sample->period;
        waits->clock_period = sample->period;
        waits->sampled += thread->tid > 0 ? sample->period : 0;
    }
}

void waits_note_run(struct waits *waits, struct sampled_thread *thread, uint64_t length)
{
    thread->overcount -= (int64_t)length;
    /* The idle task's clock may stop with its CPU. */
    waits->ran += thread->tid > 0 ? length : 0;
}

static bool is_notable(const struct waits *waits, uint64_t amount, uint64_t whole)
{
    return amount / NOTABLE_PERIODS >= waits->clock_period &&
           (double)amount >= NOTABLE_SHARE * (double)whole;
}

static uint64_t percent_of(uint64_t amount, uint64_t whole)
{
    return (uint64_t)(100 * (double)amount / (double)whole + 0.5);
}

int waits_report(const struct waits *waits, struct catalog *catalog)
{
    if (waits->event == NO_ID || !waits->clock_period)
        return 0;

    const char *clock = catalog_text(catalog, catalog->events.items[waits->clock_event].name);
    uint64_t elapsed = waits->ran + waits->waited;
    int64_t missing = (int64_t)(waits->ran - waits->sampled) - waits->added;
    uint64_t moved = (uint64_t)llabs(waits->added);

    if (is_notable(waits, moved, waits->waited) &&
        notices_add(&catalog->notices,
                    NOTICE(notice_waits_adjusted, .subject = clock,
                           .detail = waits->added > 0 ? "longer" : "shorter",
                           .figures = {percent_of(moved, waits->waited), moved / NS_PER_MS})))
        return -ENOMEM;
    if (missing <= 0 || !is_notable(waits, (uint64_t)missing, elapsed))
        return 0;
    return notices_add(&catalog->notices, NOTICE(notice_wall_clock_short, .subject = clock,
                                                 .figures = {percent_of((uint64_t)missing, elapsed),
                                                             (uint64_t)missing / NS_PER_MS}));
}

void waits_note_running(struct waits *waits, struct sampled_thread *thread)
{
    if (waits->are_sampled)
        return;
    waits->broken += thread->wait_state == WAIT_OPEN;
    thread->wait_state = WAIT_NONE;
}

void waits_forget(struct sampled_thread *thread)
{
    thread->wait_state = WAIT_UNKNOWN;
    thread->switched_in = 0;
}

/* Every wait ends in the scheduler, whose frames hide whether it was a sleep, a lock or a read. */
static bool is_in_scheduler(struct stack_builder *builder, const struct frame *frame)
{
    const struct catalog *catalog = builder->catalog;
    uint32_t id = module_kind(frame->module) == MODULE_KERNEL
                      ? namer_locate(builder->namer, frame->module, frame->address)
                      : NO_ID;

    if (id == NO_ID)
        return false;

    string_id name = catalog->functions.items[catalog->locations.items[id].function].name;
    return strstr(catalog_text(catalog, name), "schedule");
}

/* A wait keeps frames rather than ids, since it may outlast the stack table and the catalog. */
int waits_open(struct waits *waits, struct sampled_thread *thread, const struct sample *sample,
               bool is_snapshot)
{
    bool is_earlier = is_snapshot && !waits->are_sampled;
    const struct frame *frames = waits->builder->frames.items;
    size_t count = waits->builder->frames.count;

    if (is_earlier && thread->wait_state != WAIT_UNKNOWN)
        return 0;
    waits_note_running(waits, thread);
    /* The idle task waits whenever another thread runs, and an exited thread never returns. */
    if (thread->tid <= 0 || thread->exited)
        return 0;
    for (; count > 1 && is_in_scheduler(waits->builder, frames); count--)
        frames++;
    if (vec_reserve(&thread->wait_frames, count))
        return -ENOMEM;
    memcpy(thread->wait_frames.items, frames, count * sizeof(*frames));
    thread->wait_frames.count = count;
    thread->wait = *sample;
    if (is_earlier)
        thread->wait.time = waits->unknown_since;
    thread->wait_state = WAIT_OPEN;
    return 0;
}

static int pass_labelled(struct waits *waits, struct sample *sample, enum wait_label label,
                         struct error *error)
{
    static const char *const names[LABEL_COUNT] = {
        [LABEL_NOT_SEEN] = "[a timer, an interrupt or another process]",
        [LABEL_NOT_WOKEN] = "[not woken yet]",
        [LABEL_OUTSIDE] = "[another process]",
        [LABEL_EXIT] = "[exit]",
        [LABEL_TIMER] = "[timer]",
        [LABEL_NETWORK] = "[network interrupt]",
        [LABEL_DISK] = "[disk interrupt]",
        [LABEL_INTERRUPT] = "[interrupt]",
        [LABEL_EARLIER] = "[waiting since before the recording]",
        [LABEL_RUNNABLE] = "[waiting for a CPU]",
    };
    uint32_t *location = &waits->label_locations[label];
    struct catalog *catalog = waits->builder->catalog;
    struct sink *sink = waits->builder->sink;

    if (*location == NO_ID) {
        struct module_info unknown = {.name = catalog_string(catalog, "[unknown]")};
        string_id name = catalog_string(catalog, names[label]);
        uint32_t module = catalog_add_module(catalog, &unknown);

        if (module != NO_ID)
            *location =
                catalog_add_location(catalog, module, 0, catalog_function(catalog, name, module));
    }
    sample->stack = *location == NO_ID ? NO_ID : catalog_stack(catalog, NO_ID, *location);
    return sample->stack == NO_ID ? error_no_memory(error) : sink->add_sample(sink, sample, error);
}

int waits_pass_runnable(struct waits *waits, const struct sampled_thread *thread, uint64_t time,
                        uint64_t length, struct error *error)
{
    struct sample sample = {
        .time = time > length ? time - length : 0,
        .period = length,
        .event = waits->event,
        .thread = thread->catalog_id,
        .cpu = -1,
        .end = STACK_NOT_RECORDED,
        .preempted = true,
    };

    return pass_labelled(waits, &sample, LABEL_RUNNABLE, error);
}

static int64_t at_most(int64_t value, int64_t limit)
{
    return value < limit ? value : limit;
}

/*
 * What to add to a wait, to even out the thread's samples. A sample weighs a whole period whenever
 * it falls, so a difference of a period or two means nothing. The rest is settled by at most half a
 * wait at a time, which spreads it over the switches that caused it.
 */
static int64_t take_adjustment(const struct waits *waits, struct sampled_thread *thread,
                               uint64_t length)
{
    int64_t period = (int64_t)waits->clock_period, half = (int64_t)(length / 2), adjustment = 0;

    if (thread->overcount > period) {
        adjustment = -at_most(thread->overcount - period, half);
    } else if (period && thread->overcount < -2 * period &&
               !waits->builder->catalog->events.items[waits->clock_event].user_only) {
        thread->overcount = -at_most(-thread->overcount, MAX_PERIODS_OWED * period);
        adjustment = at_most(-thread->overcount - 2 * period, at_most(half, MAX_NS_LOST_AT_SWITCH));
    }
    thread->overcount += adjustment;
    return adjustment;
}

static int pass_to_waker(struct waits *waits, const struct waker *waker, struct sample sample,
                         struct error *error)
{
    sample.event = waits->blocking_event;
    sample.end = waker->frames.count ? waker->end : STACK_WHOLE;
    sample.methods = waker->frames.count ? waker->methods : 0;
    if (!waker->frames.count)
        return pass_labelled(waits, &sample, waker->label, error);
    return stack_builder_emit(waits->builder, &sample, waker->frames.items, waker->frames.count,
                              error);
}

int waits_pass(struct waits *waits, struct sampled_thread *thread, uint64_t time,
               uint32_t waker_thread, struct error *error)
{
    struct stack_builder *builder = waits->builder;
    struct sample sample = {
        .time = waits->unknown_since, .event = waits->event, .cpu = -1, .end = STACK_NO_USER_STATE};

    if (thread->wait_state == WAIT_OPEN)
        sample = thread->wait;
    if (time <= sample.time)
        return 0;

    int64_t adjustment = take_adjustment(waits, thread, time - sample.time);
    waits->waited += time - sample.time;
    waits->added += adjustment;
    sample.period = time - sample.time + (uint64_t)adjustment;
    sample.thread = waker_thread;

    int result = waits->blocking_event == NO_ID || sample.preempted
                     ? 0
                     : pass_to_waker(waits, &thread->waker, sample, error);
    sample.thread = thread->catalog_id;
    if (result < 0)
        return result;
    if (thread->wait_state == WAIT_OPEN)
        return stack_builder_emit(builder, &sample, thread->wait_frames.items,
                                  thread->wait_frames.count, error);
    return pass_labelled(waits, &sample, LABEL_EARLIER, error);
}

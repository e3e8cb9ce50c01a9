#include "profiler/source/perf_data/events.h"

#include <inttypes.h>

#include "internal/buffer.h"
#include "profiler/event/generic.h"

#define FORMAT_LOST (1U << 4)

static bool is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

static bool find_generic(const struct perf_event_attr *attr, struct generic_event *generic)
{
    /* On a hybrid machine the upper half of the config names the PMU. */
    for (size_t i = 0; generic_event_at(i, generic); i++)
        if (generic->type == attr->type && generic->config == (uint32_t)attr->config)
            return true;
    return false;
}

/* Spelled as perf does, so that both tools give a recording's events the same names. */
static void append_modifiers(struct buffer *name, const struct perf_event_attr *attr,
                             bool with_guest)
{
    bool picks_modes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    bool picks_side = attr->exclude_host ||
                      (with_guest && attr->exclude_guest == (picks_modes || attr->precise_ip));

    if (picks_modes || picks_side || attr->precise_ip)
        buffer_append_text(name, ":");
    if (picks_modes)
        buffer_printf(name, "%s%s%s", attr->exclude_kernel ? "" : "k",
                      attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
    buffer_append(name, "ppp", attr->precise_ip);
    if (picks_side)
        buffer_printf(name, "%s%s", attr->exclude_host ? "" : "H", attr->exclude_guest ? "" : "G");
}

static void append_name(struct buffer *name, const struct perf_header *header,
                        const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    struct generic_event generic;

    if (event->name) {
        buffer_append_text(name, event->name);
        return;
    }
    if (find_generic(attr, &generic))
        buffer_append_text(name, generic.name);
    else if (is_dummy(attr))
        buffer_append_text(name, "dummy");
    else if (attr->type == PERF_TYPE_RAW)
        buffer_printf(name, "r%" PRIx64, (uint64_t)attr->config);
    else if (attr->type == PERF_TYPE_TRACEPOINT)
        buffer_printf(name, "tracepoint-%" PRIu64, (uint64_t)attr->config);
    else
        buffer_printf(name, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attr->type,
                      (uint64_t)attr->config);
    /* Nameless pipes are old, and share perf's old default for guests. Other files need not. */
    append_modifiers(name, attr, header->is_pipe);
}

static bool is_taken(const struct perf_events *events, string_id name)
{
    vec_for_each(entered, &events->entered)
        if (events->catalog->events.items[entered->catalog_event].name == name)
            return true;
    return false;
}

/* The catalog merges events of one name, and two events must never be summed. */
static string_id unique_name(const struct perf_events *events, const struct perf_event *event)
{
    struct buffer name = {0};

    append_name(&name, events->header, event);

    string_id id = catalog_string(events->catalog, buffer_text(&name));
    if (is_taken(events, id)) {
        buffer_printf(&name, "#%zu", events->entered.count + 1);
        id = catalog_string(events->catalog, buffer_text(&name));
    }
    if (name.failed)
        id = NO_ID;
    buffer_free(&name);
    return id;
}

static const char *unit_of(const struct perf_event *event)
{
    struct generic_event generic;

    if (find_generic(&event->attr, &generic))
        return generic.unit;
    return event->name && strcmp(event->name, "offcpu-time") == 0 ? "nanoseconds" : "events";
}

int perf_events_enter(struct perf_events *events)
{
    while (events->entered.count < events->header->events.count) {
        const struct perf_event *event = &events->header->events.items[events->entered.count];
        struct event_info info = {
            .frequency = event->attr.freq ? event->attr.sample_freq : 0,
            .period = event->attr.freq ? 0 : event->attr.sample_period,
            .user_only = event->attr.exclude_kernel,
        };

        info.name = unique_name(events, event);
        info.unit = catalog_string(events->catalog, unit_of(event));

        uint32_t id = info.name == NO_ID || info.unit == NO_ID
                          ? NO_ID
                          : catalog_event(events->catalog, &info);
        if (id == NO_ID ||
            vec_push(&events->entered, (struct perf_entered_event){.catalog_event = id}))
            return -ENOMEM;
    }
    return 0;
}

/* The first event that takes samples. */
static uint32_t main_event(const struct perf_events *events)
{
    for (uint32_t i = 0; i < events->entered.count; i++)
        if (!is_dummy(&events->header->events.items[i].attr))
            return i;
    return 0;
}

void perf_events_note_loss(struct perf_events *events, const struct record *record)
{
    uint32_t event = record->event < events->entered.count ? record->event : main_event(events);

    if (event >= events->entered.count)
        return;

    const struct perf_event_attr *attr = &events->header->events.items[event].attr;
    /* perf writes the totals itself, and so without a time. */
    if (attr->read_format & FORMAT_LOST && record->lost.is_of_samples && !record->time)
        events->entered.items[event].total_lost += record->lost.count;
    else if (record->lost.is_of_samples)
        events->catalog->events.items[events->entered.items[event].catalog_event].totals.lost +=
            record->lost.count;
    else /* A dummy event shares the ring, and may merely have been the next to write. */
        events->entered.items[is_dummy(attr) ? main_event(events) : event].announced_lost +=
            record->lost.count;
}

uint64_t perf_events_settle_losses(struct perf_events *events)
{
    uint64_t tracking_lost = 0;
    bool has_totals = false;

    /* The totals include what was announced, and know which event it was. */
    vec_for_each(entered, &events->entered)
        has_totals |= entered->total_lost != 0;
    for (size_t i = 0; i < events->entered.count; i++) {
        const struct perf_entered_event *entered = &events->entered.items[i];
        uint64_t lost = has_totals ? entered->total_lost : entered->announced_lost;

        if (is_dummy(&events->header->events.items[i].attr))
            tracking_lost += lost;
        else
            events->catalog->events.items[entered->catalog_event].totals.lost += lost;
    }
    return tracking_lost;
}

void perf_events_destroy(struct perf_events *events)
{
    vec_free(&events->entered);
}

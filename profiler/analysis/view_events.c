/* Which events a view shows. */
#include <strings.h>

#include "profiler/analysis/view_parts.h"

static const char *event_name(const struct catalog *catalog, size_t event)
{
    return catalog_text(catalog, catalog->events.items[event].name);
}

/* The first event in nanoseconds that is, or is not, off-cpu. */
static uint32_t find_time_event(const struct catalog *catalog, bool is_off_cpu)
{
    vec_for_each(event, &catalog->events)
        if (event->is_off_cpu == is_off_cpu &&
            strcmp(catalog_text(catalog, event->unit), "nanoseconds") == 0)
            return (uint32_t)(event - catalog->events.items);
    return NO_ID;
}

bool has_wall_clock(const struct catalog *catalog)
{
    return find_time_event(catalog, false) != NO_ID && find_time_event(catalog, true) != NO_ID;
}

static int add_event(struct view *view, uint32_t source, uint32_t off_cpu, struct error *error)
{
    const struct catalog *catalog = view->catalog;
    const char *unit = catalog_text(catalog, catalog->events.items[source].unit);
    struct view_event event = {
        .name = off_cpu == NO_ID ? event_name(catalog, source) : WALL_CLOCK_EVENT,
        .unit = view->options.count_samples ? "samples" : unit,
        .source = source,
        .off_cpu = off_cpu,
    };

    vec_for_each(known, &view->events)
        if (known->source == source && known->off_cpu == off_cpu)
            return 0;
    return vec_push(&view->events, event) ? error_no_memory(error) : 0;
}

static int add_wall_clock(struct view *view, struct error *error)
{
    if (!has_wall_clock(view->catalog))
        return error_set(error, ENOENT,
                         WALL_CLOCK_EVENT " needs a clock event and off-cpu; record with "
                                          "-e cpu-clock --off-cpu");
    if (view->options.count_samples)
        return error_set(error, EINVAL,
                         WALL_CLOCK_EVENT " adds up times, and a count of ticks and waits would "
                                          "mean nothing; leave out --weight samples");
    return add_event(view, find_time_event(view->catalog, false),
                     find_time_event(view->catalog, true), error);
}

static int reject_event(const struct catalog *catalog, const char *name, size_t length,
                        struct error *error)
{
    struct buffer list = {0};

    for (size_t i = 0; i < catalog->events.count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", event_name(catalog, i));
    if (has_wall_clock(catalog))
        buffer_append_text(&list, ", " WALL_CLOCK_EVENT);
    error_describe(error, "the recording has no event '%.*s'; it has %s", (int)length, name,
                   list.size ? buffer_text(&list) : "none");
    buffer_free(&list);
    return -ENOENT;
}

/* "cycles" also finds "cycles:u" and "cycles/period=1000/", unless another event has the very name.
 */
static int add_named_event(struct view *view, const char *name, size_t length, struct error *error)
{
    uint32_t found = NO_ID;

    for (uint32_t i = 0; i < view->catalog->events.count; i++) {
        const char *known = event_name(view->catalog, i);

        if (strncasecmp(known, name, length) == 0 &&
            (!known[length] || (strchr(":/", known[length]) && found == NO_ID)))
            found = i;
    }
    if (found != NO_ID)
        return add_event(view, found, NO_ID, error);
    if (length == strlen(WALL_CLOCK_EVENT) && strncasecmp(name, WALL_CLOCK_EVENT, length) == 0)
        return add_wall_clock(view, error);
    return reject_event(view->catalog, name, length, error);
}

/* The commas of "cpu/event=1,umask=2/" belong to the name. */
static size_t first_name_length(const char *list)
{
    bool in_terms = false;
    size_t length = 0;

    for (; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

static int add_named_events(struct view *view, const char *list, struct error *error)
{
    for (;;) {
        size_t length = first_name_length(list);
        /* A group, as record took it, stands for its events. */
        size_t opening = list[0] == '{';
        size_t closing = length > opening && list[length - 1] == '}';
        int result = add_named_event(view, list + opening, length - opening - closing, error);

        if (result)
            return result;
        if (!list[length])
            break;
        list += length + 1;
    }
    if (view->options.one_event && view->events.count > 1)
        return error_set(error, EINVAL,
                         "this output shows one event at a time; give -e a single name");
    return 0;
}

static uint32_t first_event_with_samples(const struct view *view,
                                         const struct stack_verdicts *verdicts)
{
    uint32_t first = NO_ID;

    vec_for_each(tally, &view->profile->tallies)
        if (tally->key.event < first && view_passes(view, verdicts, tally))
            first = tally->key.event;
    return first == NO_ID ? 0 : first;
}

int view_choose_events(struct view *view, const struct stack_verdicts *verdicts,
                       struct error *error)
{
    const struct view_options *options = &view->options;

    if (options->events)
        return add_named_events(view, options->events, error);
    if (!view->catalog->events.count)
        return error_set(error, ENOENT, "the recording has no events; record it again");
    if (options->one_event)
        return add_event(view, first_event_with_samples(view, verdicts), NO_ID, error);
    for (uint32_t i = 0; i < view->catalog->events.count; i++)
        if (add_event(view, i, NO_ID, error))
            return -ENOMEM;
    if (options->with_wall_clock && !options->count_samples && has_wall_clock(view->catalog))
        return add_wall_clock(view, error);
    return 0;
}

bool view_shows_source(const struct view *view, uint32_t source)
{
    vec_for_each(event, &view->events)
        if (event->source == source || event->off_cpu == source)
            return true;
    return false;
}

bool view_event_has_waits(const struct view *view, const struct view_event *event)
{
    return event->off_cpu != NO_ID || view->catalog->events.items[event->source].is_off_cpu;
}

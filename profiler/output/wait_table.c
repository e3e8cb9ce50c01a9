#include "profiler/output/wait_table.h"

#include "profiler/analysis/wait_places.h"
#include "profiler/model/text.h"
#include "profiler/output/terminal.h"

#define ROW_FORMAT "%9s  %9s  %9s  %9s  %-15s  "
#define ROW_WIDTH 61
#define NARROWEST_NAME 16

static struct figure time_cell(uint64_t time)
{
    return text_amount((double)time, "nanoseconds");
}

/* Polling misses most short waits, so it cannot tell how many there were. */
static void put_place(FILE *out, const struct wait_place *place, bool is_sampled, const char *name)
{
    fprintf(out, ROW_FORMAT "%s\n", time_cell(place->cost.weight).text,
            is_sampled ? "-" : text_count(place->cost.samples).text,
            is_sampled ? "-" : time_cell(place->median).text, time_cell(place->longest).text,
            place->kind, name);
}

/* The first event of waits has the stacks of the waiters; a later one has those of their wakers. */
static const struct view_event *find_waits(const struct view *view)
{
    const struct catalog *catalog = view->catalog;
    uint32_t first = 0;

    while (first < catalog->events.count && !catalog->events.items[first].is_off_cpu)
        first++;
    vec_for_each(event, &view->events)
        if (event->source == first || event->off_cpu == first)
            return event;
    return NULL;
}

int put_wait_table(FILE *out, const struct view *view, const struct output_options *options)
{
    const struct view_event *event = view->options.by == BY_FUNCTION ? find_waits(view) : NULL;
    size_t columns = options->columns > ROW_WIDTH + NARROWEST_NAME ? options->columns - ROW_WIDTH
                                                                   : NARROWEST_NAME;
    wait_places places = {0};
    struct buffer name = {0};
    int result = event ? view_wait_places(view, event, &places) : 0;

    if (result == 0 && places.count) {
        uint32_t source = event->off_cpu == NO_ID ? event->source : event->off_cpu;
        size_t shown =
            options->limit && options->limit < places.count ? options->limit : places.count;

        fprintf(out, "\n" ROW_FORMAT "%s\n", "waited", "count", "median", "longest", "kind",
                "own function");
        for (size_t i = 0; i < shown; i++)
            put_place(out, &places.items[i], view->catalog->events.items[source].frequency,
                      fit_name(&name,
                               catalog_function_name(view->catalog, places.items[i].function),
                               columns));
        if (shown < places.count)
            fprintf(out, "and %zu more\n", places.count - shown);
    }
    vec_free(&places);
    return buffer_finish(&name) | result;
}

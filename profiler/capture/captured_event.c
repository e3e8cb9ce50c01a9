#include "profiler/capture/captured_event.h"

static uint64_t rise(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

struct counter_times captured_event_times(const struct captured_event *event,
                                          const struct counter_times *now)
{
    const struct counter_times *start = &event->at_start.times;

    return (struct counter_times){rise(start->enabled, now->enabled),
                                  rise(start->running, now->running),
                                  rise(start->uncovered, now->uncovered)};
}

int captured_event_enter_totals(struct captured_event *event, uint32_t index,
                                struct catalog *catalog, struct resolver *resolver,
                                struct error *error)
{
    const struct source_totals *end = &event->at_end;
    struct record loss = {.kind = RECORD_LOST, .event = index};

    if (event->id != NO_ID) {
        struct event_totals *totals = &catalog->events.items[event->id].totals;
        uint64_t excess =
            end->has_lost && event->known_loss > end->lost ? event->known_loss - end->lost : 0;

        excess = excess < totals->lost ? excess : totals->lost;
        totals->lost -= excess;
        event->known_loss -= excess;
        totals->times = captured_event_times(event, &end->times);
        totals->has_counted = end->has_counted;
        totals->counted = end->counted - event->at_start.counted;
    }
    if (end->has_lost && end->lost > event->known_loss)
        loss.lost.count = end->lost - event->known_loss;
    event->known_loss += loss.lost.count;
    event->at_start = *end;
    return resolver_handle(resolver, &loss, error);
}

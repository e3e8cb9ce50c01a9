#include "profiler/analysis/ratio.h"

int find_ratios(const struct view *view, ratio_list *ratios)
{
    const struct view_event *events = view->events.items;

    /* Counts of samples say nothing about how often the events occurred. */
    if (view->options.count_samples)
        return 0;
    for (size_t i = 0; i < view->events.count; i++) {
        for (size_t j = 0; j < view->events.count; j++) {
            struct ratio ratio = {.numerator = i, .denominator = j};

            if (ratio_between(events[i].name, events[j].name, &ratio) && vec_push(ratios, ratio))
                return -ENOMEM;
        }
    }
    return 0;
}

double ratio_value(const struct cost *numerator, const struct cost *denominator)
{
    if (numerator->samples < RATIO_MIN_SAMPLES || denominator->samples < RATIO_MIN_SAMPLES ||
        !denominator->weight)
        return -1;
    return (double)numerator->weight / (double)denominator->weight;
}

#include "profiler/analysis/ratio.h"

#include <strings.h>

/* Names are stem and ending; the two events of a ratio share their stem and modifiers. */
static const struct {
    const char *numerator, *denominator;
    const char *name; /* follows the stem; NULL for IPC */
} pairs[] = {
    {"instructions", "cycles", NULL},
    {"instructions", "cpu-cycles", NULL},
    {"inst_retired", "cycles", NULL},
    {"inst_retired", "cpu_cycles", NULL},
    {"-misses", "-references", "-miss"},
    {"-misses", "-instructions", "-miss"},
    {"-misses", "s", "-miss"},
    {"-misses", "es", "-miss"},
    {"_refill", "", "-miss"},
    {"br_mis_pred", "br_pred", "branch-miss"},
};

/* The length of the stem, or -1 when the name ends otherwise. */
static int stem_length(const char *name, const char *ending)
{
    size_t length = strcspn(name, ":");
    size_t ending_length = strlen(ending);

    if (length < ending_length ||
        strncasecmp(name + length - ending_length, ending, ending_length) != 0)
        return -1;
    return (int)(length - ending_length);
}

static bool name_ratio(const char *numerator, const char *denominator, struct ratio *ratio)
{
    if (strcasecmp(strchrnul(numerator, ':'), strchrnul(denominator, ':')) != 0)
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++) {
        int stem = stem_length(numerator, pairs[i].numerator);

        if (stem < 0 || (stem && !pairs[i].name) ||
            stem != stem_length(denominator, pairs[i].denominator) ||
            strncasecmp(numerator, denominator, (size_t)stem) != 0)
            continue;
        ratio->is_rate = pairs[i].name != NULL;
        snprintf(ratio->name, sizeof(ratio->name), "%.*s%s%s", stem, numerator,
                 ratio->is_rate ? pairs[i].name : "IPC", strchrnul(numerator, ':'));
        return true;
    }
    return false;
}

int find_ratios(const struct view *view, ratio_list *ratios)
{
    const struct view_event *events = view->events.items;

    /* Counts of samples say nothing about how often the events occurred. */
    if (view->options.count_samples)
        return 0;
    for (size_t i = 0; i < view->events.count; i++) {
        for (size_t j = 0; j < view->events.count; j++) {
            struct ratio ratio = {.numerator = i, .denominator = j};

            if (name_ratio(events[i].name, events[j].name, &ratio) && vec_push(ratios, ratio))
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

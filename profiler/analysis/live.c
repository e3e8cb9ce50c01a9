#include "profiler/analysis/live.h"

#include <math.h>

#include "profiler/analysis/call_tree.h"

/* Rows whose weight has faded below this fraction of an average sample are hidden. */
#define FAINTEST 0.05

static void count_once(struct live_weight *sum, uint64_t sample_number, double weight)
{
    if (sum->last_sample != sample_number)
        sum->weight += weight;
    sum->last_sample = sample_number;
}

static struct live_weight *find_call(struct live_event *event, uint32_t callee, uint32_t caller)
{
    uint64_t key = (uint64_t)callee << 32 | caller;
    uint32_t id = id_map_get(&event->call_ids, key);

    if (id == NO_ID) {
        id = (uint32_t)event->calls.count;
        if (vec_push(&event->calls, (struct live_weight){0}) ||
            id_map_put(&event->call_ids, key, id))
            return NULL;
    }
    return &event->calls.items[id];
}

/* The factor that fades a weight from `time` to the profile's current time. */
static double worth_of(const struct live_profile *profile, uint64_t time)
{
    if (!profile->half_life)
        return 1;
    return exp2(((double)time - (double)profile->time) / (double)profile->half_life);
}

static int add_stack(struct live_profile *profile, struct live_event *event,
                     const struct sample *sample)
{
    const struct catalog *catalog = profile->catalog;
    double worth = worth_of(profile, sample->time);
    double weight = worth * (double)sample->period;
    uint64_t number = ++profile->sample_count;
    uint32_t callee = NO_ID;

    while (event->functions.count < catalog->functions.count)
        if (vec_push(&event->functions, (struct live_function){0}))
            return -ENOMEM;
    for (uint32_t id = sample->stack; id != NO_ID; id = catalog->stacks.items[id].parent) {
        uint32_t function = catalog->locations.items[catalog->stacks.items[id].location].function;

        count_once(&event->functions.items[function].total, number, weight);
        if (callee == NO_ID) {
            event->functions.items[function].self += weight;
        } else {
            struct live_weight *call = find_call(event, callee, function);

            if (!call)
                return -ENOMEM;
            count_once(call, number, weight);
        }
        callee = function;
    }
    if (sample_is_truncated(sample)) {
        struct live_weight *call = find_call(event, callee, NO_ID);

        if (!call)
            return -ENOMEM;
        count_once(call, number, weight);
    }
    event->weight += weight;
    event->samples += worth;
    return 0;
}

static int add_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    struct live_profile *profile = (struct live_profile *)self;
    struct live_event *event = &profile->events.items[sample->event];
    struct cost cost = cost_of_sample(sample->period);

    /* A sample later than the profile's time has a factor above 1, which must stay small. */
    if (worth_of(profile, sample->time) > 2)
        live_profile_advance(profile, sample->time);
    if (add_stack(profile, event, sample) ||
        sample_quality_add(&event->quality, profile->catalog, sample, &cost))
        return error_no_memory(error);
    return 0;
}

struct live_profile *live_profile_new(const struct catalog *catalog)
{
    struct live_profile *profile = calloc(1, sizeof(*profile));

    if (!profile)
        return NULL;
    profile->sink.add_sample = add_sample;
    profile->catalog = catalog;
    while (profile->events.count < catalog->events.count) {
        if (vec_push(&profile->events, (struct live_event){0})) {
            live_profile_free(profile);
            return NULL;
        }
    }
    return profile;
}

void live_profile_free(struct live_profile *profile)
{
    if (!profile)
        return;
    vec_for_each(event, &profile->events) {
        vec_free(&event->functions);
        id_map_free(&event->call_ids);
        vec_free(&event->calls);
        sample_quality_free(&event->quality);
    }
    vec_free(&profile->events);
    free(profile);
}

static void fade(struct live_profile *profile, double factor)
{
    profile->span *= factor;
    vec_for_each(event, &profile->events) {
        event->weight *= factor;
        event->samples *= factor;
        vec_for_each(function, &event->functions) {
            function->self *= factor;
            function->total.weight *= factor;
        }
        vec_for_each(call, &event->calls)
            call->weight *= factor;
    }
}

void live_profile_advance(struct live_profile *profile, uint64_t time)
{
    if (time <= profile->time)
        return;

    double factor = 1 / worth_of(profile, time);
    fade(profile, factor);
    profile->span += profile->half_life ? (1 - factor) * (double)profile->half_life / M_LN2
                                        : (double)(time - profile->time);
    profile->time = time;
}

void live_profile_clear(struct live_profile *profile)
{
    fade(profile, 0);
}

static int compare_totals(const void *left, const void *right)
{
    const struct live_row *a = left, *b = right;
    int order = COMPARE(b->total, a->total);

    return order ? order : COMPARE(a->function, b->function);
}

static int compare_selves(const void *left, const void *right)
{
    const struct live_row *a = left, *b = right;
    int order = COMPARE(b->self, a->self);

    return order ? order : compare_totals(a, b);
}

static bool is_visible(const struct live_event *event, double weight)
{
    return weight * event->samples > FAINTEST * event->weight;
}

int live_functions(const struct live_event *event, bool by_total, live_rows *rows)
{
    rows->count = 0;
    for (uint32_t id = 0; id < event->functions.count; id++) {
        const struct live_function *function = &event->functions.items[id];
        struct live_row row = {id, function->self, function->total.weight};

        if (is_visible(event, row.total) && vec_push(rows, row))
            return -ENOMEM;
    }
    vec_sort(rows, by_total ? compare_totals : compare_selves);
    return 0;
}

int live_callers(const struct live_event *event, uint32_t callee, live_rows *rows)
{
    rows->count = 0;
    vec_for_each(call, &event->call_ids.entries) {
        struct live_row row = {(uint32_t)call->key, 0, event->calls.items[call->id].weight};

        if (call->key >> 32 == callee && is_visible(event, row.total) && vec_push(rows, row))
            return -ENOMEM;
    }
    vec_sort(rows, compare_totals);
    return 0;
}

#include "profiler/analysis/timeline.h"

/* The view may have scaled its row, and then each sample in it is scaled alike. */
static uint64_t weigh(const struct view *view, const struct view_row *row, uint64_t period)
{
    uint64_t recorded = view->profile->tallies.items[row->tally].cost.weight;
    uint64_t shown = view_row_cost(view, row).weight;

    if (view->options.count_samples)
        return 1;
    if (shown == recorded || !recorded)
        return period;

    double weight = (double)shown * ((double)period / (double)recorded) + 0.5;
    return weight < (double)shown ? (uint64_t)weight : shown;
}

/* `nodes` has room for a node for each tally. */
static int add_event(const struct view *view, uint32_t event, uint32_t *nodes, timeline *samples)
{
    memset(nodes, 0xff, view->profile->tallies.count * sizeof(*nodes));
    vec_for_each(row, &view->events.items[event].rows)
        nodes[row->tally] = row->node;
    vec_for_each(listed, &view->profile->samples) {
        struct timed_row sample = {
            .time = listed->time, .row = {nodes[listed->tally], listed->tally}, .event = event};

        if (sample.row.node == NO_ID)
            continue;
        sample.weight = weigh(view, &sample.row, listed->period);
        sample.tid = timed_row_thread(view, &sample)->tid;
        if (vec_push(samples, sample))
            return -ENOMEM;
    }
    return 0;
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_row *a = left, *b = right;

    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    return a->event != b->event ? COMPARE(a->event, b->event) : COMPARE(a->row.tally, b->row.tally);
}

static int compare_threads(const void *left, const void *right)
{
    const struct timed_row *a = left, *b = right;

    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : compare_times(a, b);
}

int view_timeline(const struct view *view, bool by_thread, timeline *samples)
{
    uint32_t *nodes = calloc(view->profile->tallies.count + 1, sizeof(*nodes));
    int result = nodes ? 0 : -ENOMEM;

    for (uint32_t event = 0; !result && event < view->events.count; event++)
        result = add_event(view, event, nodes, samples);
    free(nodes);
    vec_sort(samples, by_thread ? compare_threads : compare_times);
    return result;
}

const struct timed_row *timeline_end_of_thread(const timeline *samples,
                                               const struct timed_row *first)
{
    const struct timed_row *end = first;

    while (end < samples->items + samples->count && end->tid == first->tid)
        end++;
    return end;
}

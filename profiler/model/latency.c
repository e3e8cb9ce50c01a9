#include "profiler/model/latency.h"

#include "internal/clock.h"

/* The stretch of one thread's running time that a sample stands for. */
struct running_span {
    uint64_t end, length;
    int32_t tid;
    size_t sample;
};

/* Where a span begins or ends. */
struct span_edge {
    uint64_t time;
    int change;   /* in the number of running threads */
    double share; /* the time before it, with each moment divided by that number */
};

typedef VEC(struct running_span) running_spans;
typedef VEC(struct span_edge) span_edges;

static int hold_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    return vec_push(&((struct latency_sink *)self)->samples, *sample) ? error_no_memory(error) : 0;
}

struct latency_sink latency_sink_make(void)
{
    return (struct latency_sink){.sink.add_sample = hold_sample};
}

void latency_sink_free(struct latency_sink *sink)
{
    vec_free(&sink->samples);
}

static int compare_spans(const void *left, const void *right)
{
    const struct running_span *a = left, *b = right;

    return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(b->end, a->end);
}

static int compare_edges(const void *left, const void *right)
{
    return COMPARE(((const struct span_edge *)left)->time, ((const struct span_edge *)right)->time);
}

/* Times are shifted by a second, so that a span that begins before the recording has room. */
static int find_spans(const struct latency_sink *sink, const struct catalog *catalog,
                      uint32_t event, running_spans *spans)
{
    const struct event_info *info = &catalog->events.items[event];
    bool is_clock = strcmp(catalog_text(catalog, info->unit), "nanoseconds") == 0;

    for (size_t i = 0; i < sink->samples.count; i++) {
        const struct sample *sample = &sink->samples.items[i];
        struct running_span span = {
            .end = sample->time + NS_PER_SECOND,
            .length = is_clock ? sample->period : NS_PER_SECOND / info->frequency,
            .tid = catalog->threads.items[sample->thread].tid,
            .sample = i,
        };

        /* An idle CPU delays nothing. */
        if (sample->event == event && span.tid && vec_push(spans, span))
            return -ENOMEM;
    }
    /* A thread does not run beside itself, though samples that came late make it seem to. */
    vec_sort(spans, compare_spans);
    vec_for_each(span, spans) {
        if (span > spans->items && span[-1].tid == span->tid &&
            span->end > span[-1].end - span[-1].length)
            span->end = span[-1].end - span[-1].length;
        if (span->length > span->end)
            span->length = span->end;
    }
    return 0;
}

static int find_edges(const running_spans *spans, span_edges *edges)
{
    int running = 0;

    vec_for_each(span, spans)
        if (vec_push(edges, (struct span_edge){span->end - span->length, 1, 0}) ||
            vec_push(edges, (struct span_edge){span->end, -1, 0}))
            return -ENOMEM;
    vec_sort(edges, compare_edges);
    for (size_t i = 1; i < edges->count; i++) {
        struct span_edge *edge = &edges->items[i];

        running += edge[-1].change;
        edge->share =
            edge[-1].share + (running > 0 ? (double)(edge->time - edge[-1].time) / running : 0);
    }
    return 0;
}

static double share_before(const span_edges *edges, uint64_t time)
{
    return edges->items[vec_count_up_to(edges, time, time) - 1].share;
}

static int weigh_event(struct latency_sink *sink, const struct catalog *catalog, uint32_t event)
{
    running_spans spans = {0};
    span_edges edges = {0};
    int result =
        find_spans(sink, catalog, event, &spans) || find_edges(&spans, &edges) ? -ENOMEM : 0;

    vec_for_each(span, &spans) {
        if (result || !span->length || !edges.count)
            continue;

        uint64_t *period = &sink->samples.items[span->sample].period;
        double share =
            share_before(&edges, span->end) - share_before(&edges, span->end - span->length);
        double weight = (double)*period * share / (double)span->length + 0.5;
        if (weight < (double)*period)
            *period = (uint64_t)weight;
    }
    vec_free(&spans);
    vec_free(&edges);
    return result;
}

/* Only samples that come at a steady rate tell when a thread was running. */
static bool can_weigh(const struct catalog *catalog, const struct event_info *event)
{
    return !event->is_off_cpu &&
           (event->frequency || strcmp(catalog_text(catalog, event->unit), "nanoseconds") == 0);
}

int latency_sink_drain(struct latency_sink *sink, struct profile *profile, struct error *error)
{
    const struct catalog *catalog = profile->catalog;
    struct cost *recorded = calloc(catalog->events.count + 1, sizeof(*recorded));
    int result = recorded ? 0 : error_no_memory(error);
    bool has_weighed = false;

    vec_for_each(sample, &sink->samples) {
        struct cost cost = cost_of_sample(sample->period);

        if (recorded)
            cost_add(&recorded[sample->event], &cost);
    }
    for (uint32_t event = 0; result == 0 && event < catalog->events.count; event++) {
        if (!can_weigh(catalog, &catalog->events.items[event]))
            continue;
        has_weighed = true;
        result = weigh_event(sink, catalog, event) ? error_no_memory(error) : 0;
    }
    if (result == 0 && !has_weighed)
        result = error_set(error, EINVAL,
                           "--weight latency needs a clock, or an event sampled by frequency; "
                           "record with -e cpu-clock");
    vec_for_each(sample, &sink->samples)
        if (result == 0)
            result = profile->sink.add_sample(&profile->sink, sample, error);
    /* Coverage and parallelism are judged by what was recorded. */
    if (result == 0 && profile->offered.count)
        memcpy(profile->offered.items, recorded, profile->offered.count * sizeof(*recorded));
    free(recorded);
    return result;
}

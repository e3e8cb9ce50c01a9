#include "profiler/resolve/short_threads.h"

#include "internal/clock.h"
#include "notice/sampling.h"

/* With this many samples, a thread has lost a quarter of its share at most. */
#define ENOUGH_SAMPLES 3

/* A smaller loss is within the noise of sampling. */
#define NOTABLE_SAMPLES 10
#define NOTABLE_SHARE 0.02

void short_threads_init(struct short_threads *threads, const struct catalog *catalog)
{
    *threads = (struct short_threads){.event = NO_ID};
    vec_for_each(event, &catalog->events) {
        const char *unit = catalog_text(catalog, event->unit);
        bool is_clock = strcmp(unit, "nanoseconds") == 0;

        if (event->is_off_cpu || !(is_clock || (event->frequency && strcmp(unit, "cycles") == 0)))
            continue;
        threads->event = (uint32_t)(event - catalog->events.items);
        threads->interval = event->frequency ? NS_PER_SECOND / event->frequency : event->period;
        return;
    }
}

void short_threads_note_sample(struct short_threads *threads, struct sampled_thread *thread,
                               const struct sample *sample)
{
    if (sample->event != threads->event)
        return;
    threads->samples++;
    threads->weight += sample->period;
    thread->sample_count++;
}

void short_threads_note_exit(struct short_threads *threads, const struct sampled_thread *thread,
                             uint64_t time)
{
    uint64_t sampled_until = thread->birth_time + thread->sample_count * threads->interval;

    if (!thread->birth_time || thread->sample_count >= ENOUGH_SAMPLES || time <= sampled_until)
        return;
    threads->count++;
    threads->unsampled_time +=
        time - sampled_until < threads->interval ? time - sampled_until : threads->interval;
}

int short_threads_report(const struct short_threads *threads, struct catalog *catalog)
{
    if (!threads->weight || !threads->interval)
        return 0;

    const struct event_info *event = &catalog->events.items[threads->event];
    double period = (double)threads->weight / (double)threads->samples;
    /* Both figures are upper bounds, in samples: the threads may have slept, or others lost too. */
    double by_lifetime = (double)threads->unsampled_time / (double)threads->interval;
    double by_counter = ((double)event->totals.counted - (double)threads->weight) / period;
    double missed = by_lifetime < by_counter ? by_lifetime : by_counter;
    double share = missed / (missed + (double)threads->samples);

    if (!event->totals.has_counted || missed < NOTABLE_SAMPLES || share < NOTABLE_SHARE)
        return 0;
    return notices_add(&catalog->notices,
                       NOTICE(notice_short_threads, .subject = catalog_text(catalog, event->name),
                              .detail = catalog_rate_advice(catalog, event, true),
                              .figures = {threads->count, (uint64_t)(100 * share) + 1}));
}

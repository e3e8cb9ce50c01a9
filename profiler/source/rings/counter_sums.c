#include "profiler/source/rings/counter_sums.h"

/* The counters of one thread and those that inherited from it, or of whole CPUs. */
struct thread_counters {
    const struct counter *first, *end;
};

/* Sums the running time of a presence event: on every CPU, and on those in `cpus`. */
static int read_presence(struct thread_counters thread, size_t presence, const struct cpus *cpus,
                         uint64_t *everywhere, uint64_t *there, struct error *error)
{
    *everywhere = *there = 0;
    for (const struct counter *counter = thread.first; counter < thread.end; counter++) {
        struct reading reading = {0};
        int result = counter->event == presence ? counter_read(counter, &reading, error) : 0;

        if (result)
            return result;
        *everywhere += reading.running;
        *there += cpus_has(cpus, counter->cpu) ? reading.running : 0;
    }
    return 0;
}

/*
 * Each of a thread's counters is enabled wherever the thread runs, but runs only on its own CPU. So
 * the running times add up, and the enabled time counts once: for the usual counters, and for the
 * standby ones that are enabled in their place.
 */
static int add_thread(struct counter_sums *sums, const struct sampled_events *events, size_t event,
                      struct thread_counters thread, struct error *error)
{
    bool whole_cpus = thread.first->tid == -1;
    bool is_followed = events->list.events.items[event].not_inherited;
    uint64_t enabled_by_kind[2] = {0}, everywhere = 0, there = 0;
    struct cpus cpus = {0};

    for (const struct counter *counter = thread.first; counter < thread.end; counter++) {
        struct reading reading;

        if (counter->event != event)
            continue;
        int result = counter_read(counter, &reading, error);
        if (result)
            return result;
        sums->reading.value += reading.value;
        sums->reading.lost += reading.lost;
        sums->reading.running += reading.running;

        uint64_t *enabled = &enabled_by_kind[counter->is_standby];
        if (whole_cpus)
            *enabled += reading.enabled;
        else if (reading.enabled > *enabled)
            *enabled = reading.enabled;
        cpus_add(&cpus, counter->cpu);
    }

    uint64_t enabled = enabled_by_kind[0] + enabled_by_kind[1];
    int result = events->presence
                     ? read_presence(thread, events->presence, &cpus, &everywhere, &there, error)
                     : 0;
    sums->present += everywhere;
    if (!result && is_followed)
        result =
            read_presence(thread, events->followed_presence, &cpus, &everywhere, &there, error);
    sums->covered += there;
    sums->reading.enabled +=
        whole_cpus ? enabled : counter_enabled_there(enabled, everywhere, there);
    return result;
}

int counter_sums_add(struct counter_sums *sums, const struct sampled_events *events, size_t event,
                     const struct counter *counters, size_t count, struct error *error)
{
    int result = 0;

    for (size_t first = 0, end = 0; !result && first < count; first = end) {
        while (end < count && counters[end].tid == counters[first].tid)
            end++;
        result = add_thread(sums, events, event,
                            (struct thread_counters){counters + first, counters + end}, error);
    }
    return result;
}

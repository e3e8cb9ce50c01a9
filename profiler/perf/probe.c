#include "profiler/perf/probe.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "internal/clock.h"
#include "profiler/perf/counters.h"
#include "profiler/perf/event_check.h"
#include "profiler/perf/side_ring.h"

#define PROBE_PERIOD 100000

/*
 * A probe fails only after this much CPU time and this many rounds of the loop. When a host pauses
 * a virtual CPU, that time passes although nothing runs.
 */
#define PATIENCE (40 * NS_PER_MS)
#define LEAST_ROUNDS 100

struct probe {
    struct event_list events;
    struct counters counters;
    struct scope scope;
    int32_t tid;
    VEC(struct side_ring) rings;
    uint64_t deadline;
    unsigned rounds;
};

static uint64_t thread_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Runs one round of a busy loop, or returns false when there have been enough. */
static bool spin(struct probe *probe)
{
    if (!probe->rounds++)
        probe->deadline = thread_time() + PATIENCE;
    if (probe->rounds > LEAST_ROUNDS && thread_time() > probe->deadline)
        return false;
    for (volatile unsigned i = 0; i < 50000; i++) {
    }
    return true;
}

static int open_probe(struct probe *probe, const char *name, uint64_t period, struct error *error)
{
    int result = event_list_parse(&probe->events, name, error);

    if (result)
        return result;
    struct event *event = &probe->events.events.items[0];
    vec_for_each(part, &event->parts) {
        part->attr.sample_period = period;
        part->attr.read_format = FORMAT_TIMES;
    }
    if (event_check_settle(&probe->events, NULL))
        return error_no_memory(error);
    if (event->problem)
        return error_set(error, -event->problem, "%s", event->reason.message);
    probe->tid = (int32_t)syscall(SYS_gettid);
    probe->scope = (struct scope){.tids = &probe->tid, .tid_count = 1};
    cpus_online(&probe->scope.cpus);
    return counters_open(&probe->counters, &probe->events, &probe->scope, error);
}

static void close_probe(struct probe *probe)
{
    vec_for_each(ring, &probe->rings)
        side_ring_close(ring);
    vec_free(&probe->rings);
    counters_close(&probe->counters);
    event_list_free(&probe->events);
}

static int read_total(const struct probe *probe, struct reading *total, struct error *error)
{
    *total = (struct reading){0};
    vec_for_each(counter, &probe->counters.list) {
        struct reading reading;
        int result = counter_read(counter, &reading, error);

        if (result)
            return result;
        total->value += reading.value;
        total->running += reading.running;
    }
    return 0;
}

static int explain_standstill(const struct reading *total, struct error *error)
{
    if (!total->running)
        return error_set(error, ENODATA, "other programs held every counter of the PMU; stop them");
    return error_set(error, ENODATA,
                     "it opens, but a busy loop does not move it: the PMU is switched "
                     "off or only emulated; check the firmware, or the hypervisor's settings");
}

int probe_counting(const char *event, uint64_t *count, struct error *error)
{
    struct probe probe = {0};
    struct reading total = {0};
    int result = open_probe(&probe, event, 0, error);

    if (!result)
        result = counters_enable(&probe.counters, &probe.scope, error);
    while (!result && !total.value)
        result =
            spin(&probe) ? read_total(&probe, &total, error) : explain_standstill(&total, error);
    *count = total.value;
    close_probe(&probe);
    return result;
}

static int connect_rings(struct probe *probe, struct error *error)
{
    if (vec_reserve(&probe->rings, probe->counters.list.count))
        return error_no_memory(error);
    vec_for_each(counter, &probe->counters.list) {
        struct open_request owner = {attr_dummy(), counter->tid, counter->cpu, -1};
        struct side_ring *ring = &probe->rings.items[probe->rings.count];
        int result = side_ring_open(ring, &owner, page_size(), NULL, error);

        if (result)
            return result;
        probe->rings.count++;
        result = side_ring_connect(ring, counter->fd, error);
        if (result)
            return result;
    }
    return 0;
}

static bool has_sample(const struct probe *probe)
{
    struct side_record record;

    vec_for_each(ring, &probe->rings) {
        while (side_ring_next(ring, &record))
            if (record.header.type == PERF_RECORD_SAMPLE)
                return true;
    }
    return false;
}

static int explain_silence(struct probe *probe, struct error *error)
{
    struct reading total;
    int result = read_total(probe, &total, error);

    if (result)
        return result;
    if (!total.value)
        return explain_standstill(&total, error);
    return error_set(
        error, ENODATA,
        "it counts, but a busy loop yields no sample: its overflow "
        "interrupt never arrives; check the PMU's interrupts in the device tree or firmware");
}

int probe_sampling(const char *event, struct error *error)
{
    struct probe probe = {0};
    int result = open_probe(&probe, event, PROBE_PERIOD, error);

    if (!result)
        result = connect_rings(&probe, error);
    if (!result)
        result = counters_enable(&probe.counters, &probe.scope, error);
    while (!result && !has_sample(&probe))
        result = spin(&probe) ? 0 : explain_silence(&probe, error);
    close_probe(&probe);
    return result;
}

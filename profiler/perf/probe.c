#include "profiler/perf/probe.h"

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

/* A core may still be raising its clock, so the fastest of several spans is taken. */
#define RATE_SPANS 3
#define RATE_SPAN (300 * UINT64_C(1000))

struct probe {
    struct counter counter;
    struct side_ring ring; /* mapped if the event samples */
    struct cpus usual_cpus;
    bool has_moved;
    bool is_out_of_reach; /* this thread may not run on the PMU's CPUs */
    uint64_t deadline;
    unsigned rounds;
};

/* Runs one round of a busy loop, or returns false when there have been enough. */
static bool spin(struct probe *probe)
{
    if (!probe->rounds++)
        probe->deadline = thread_cpu_ns() + PATIENCE;
    if (probe->rounds > LEAST_ROUNDS && thread_cpu_ns() > probe->deadline)
        return false;
    for (volatile unsigned i = 0; i < 50000; i++) {
    }
    return true;
}

static void close_probe(struct probe *probe)
{
    if (probe->ring.base)
        side_ring_close(&probe->ring);
    else if (probe->counter.fd >= 0)
        perf_syscalls->close(probe->counter.fd);
    if (probe->has_moved)
        cpus_set_affinity(&probe->usual_cpus);
}

/* Returns the CPU to count on. Those that the thread was meant to run on are tried first. */
static int move_to_one_of(struct probe *probe, const struct cpus *cpus)
{
    cpus_get_affinity(&probe->usual_cpus);
    for (int is_usual = 1; is_usual >= 0; is_usual--) {
        cpus_for_each(cpu, cpus) {
            struct cpus one = {0};

            cpus_add(&one, cpu);
            probe->has_moved =
                cpus_has(&probe->usual_cpus, cpu) == is_usual && cpus_set_affinity(&one) == 0;
            if (probe->has_moved)
                return cpu;
        }
    }
    probe->is_out_of_reach = true;
    return cpus_next(cpus, -1);
}

/* The ring is the event's own: before Linux 6.2, a thread's hardware event cannot use a dummy's. */
static int open_probe(struct probe *probe, const struct event_part *part, struct error *error)
{
    struct open_request request = {part->attr, 0, -1, -1};
    int result = 0;

    *probe = (struct probe){.counter.fd = -1};
    if (part->pmu)
        request.cpu = move_to_one_of(probe, &part->pmu->cpus);
    request.attr.read_format = FORMAT_TIMES;
    request.attr.disabled = 1;
    if (request.attr.sample_period) {
        result = side_ring_open(&probe->ring, &request, page_size(), NULL, error);
        probe->counter.fd = result ? -1 : probe->ring.fd;
    } else if ((probe->counter.fd = open_request(&request)) < 0) {
        result = diagnose_open(&request, probe->counter.fd, error);
    }
    if (!result)
        perf_syscalls->control(probe->counter.fd, PERF_EVENT_IOC_ENABLE, 0);
    return result;
}

static bool has_sample(const struct probe *probe)
{
    struct side_record record;

    while (side_ring_next(&probe->ring, &record))
        if (record.header.type == PERF_RECORD_SAMPLE)
            return true;
    return false;
}

static int explain_failure(const struct event_part *part, const struct reading *reading,
                           struct error *error)
{
    char where[160] = "";

    if (part->pmu)
        snprintf(where, sizeof(where), "on CPUs %s, ", cpus_format(&part->pmu->cpus).text);
    if (!reading->running)
        return error_set(error, EBUSY, "%sother programs held every counter of the PMU; stop them",
                         where);
    if (!reading->value)
        return error_set(error, ENODATA,
                         "%sit opens, but a busy loop does not move it: the PMU is switched "
                         "off or only emulated; check the firmware, or the hypervisor's settings",
                         where);
    return error_set(
        error, NO_INTERRUPT,
        "%sit counts, but a busy loop yields no sample: its overflow "
        "interrupt never arrives; check the PMU's interrupts in the device tree or firmware",
        where);
}

/* A PMU that we cannot reach passes: our children, with the same cpuset, will not run there either.
 */
static int probe_part(const struct event_part *part, uint64_t *count, struct error *error)
{
    struct reading reading = {0};
    struct probe probe;
    int result = open_probe(&probe, part, error);

    for (bool works = probe.is_out_of_reach; !result && !works;) {
        result = spin(&probe) ? counter_read(&probe.counter, &reading, error)
                              : explain_failure(part, &reading, error);
        works = probe.ring.base ? has_sample(&probe) : reading.value > 0;
    }
    *count += reading.value;
    close_probe(&probe);
    return result;
}

static int probe_event(const char *name, uint64_t period, uint64_t *count, struct error *error)
{
    struct event_list list = {0};
    int result = event_list_parse(&list, name, error);

    vec_for_each(event, &list.events) {
        vec_for_each(part, &event->parts)
            part->attr.sample_period = period;
    }
    if (!result && event_check_settle(&list, NULL))
        result = error_no_memory(error);
    *count = 0;
    vec_for_each(event, &list.events) {
        if (!result && event->problem)
            result = error_set(error, -event->problem, "%s", event->reason.message);
        for (size_t i = 0; !result && i < event->parts.count; i++)
            result = probe_part(&event->parts.items[i], count, error);
    }
    event_list_free(&list);
    return result;
}

int probe_counting(const char *event, uint64_t *count, struct error *error)
{
    return probe_event(event, 0, count, error);
}

int probe_sampling(const char *event, struct error *error)
{
    uint64_t count;

    return probe_event(event, PROBE_PERIOD, &count, error);
}

uint64_t probe_cycle_rate(const struct event_part *part)
{
    const struct perf_event_attr *attr = &part->attr;
    struct event_part plain = {
        .attr = {.type = attr->type,
                 .config = attr->config,
                 .exclude_kernel = attr->exclude_kernel,
                 .exclude_hv = attr->exclude_hv,
                 .exclude_guest = attr->exclude_guest},
        .pmu = part->pmu,
    };
    struct reading earlier = {0}, now;
    struct probe probe;
    struct error ignored;
    double fastest = 0;
    int spans = open_probe(&probe, &plain, &ignored) || probe.is_out_of_reach ? 0 : RATE_SPANS;

    while (spans && spin(&probe) && !counter_read(&probe.counter, &now, &ignored)) {
        if (now.running < earlier.running + RATE_SPAN)
            continue;

        double rate = (double)(now.value - earlier.value) / (double)(now.running - earlier.running);
        fastest = rate > fastest ? rate : fastest;
        earlier = now;
        spans--;
    }
    close_probe(&probe);
    return (uint64_t)(fastest * NS_PER_SECOND);
}

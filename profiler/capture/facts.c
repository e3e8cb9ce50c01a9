#include "profiler/capture/facts.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "profiler/target/target_text.h"

static int describe_command(struct catalog *catalog, const struct target_spec *spec)
{
    struct buffer line = {0};

    target_spec_describe(spec, &line);

    int result = line.failed ? -ENOMEM : catalog_add_fact(catalog, "command", buffer_text(&line));
    buffer_free(&line);
    return result;
}

/* The first CPU's model. ARM kernels give only a generic one, so the part number follows it. */
static int describe_cpu(struct catalog *catalog)
{
    FILE *file = procfs_open("/proc/cpuinfo");
    struct buffer cpu = {0};
    char line[256];

    while (file && fgets(line, sizeof(line), file) && line[0] != '\n') {
        const char *value = strstr(line, ": ");

        line[strcspn(line, "\n")] = 0;
        if (value && strncmp(line, "model name", 10) == 0)
            buffer_append_text(&cpu, value + 2);
        else if (value && strncmp(line, "CPU part", 8) == 0)
            buffer_printf(&cpu, "%spart %s", cpu.size ? ", " : "", value + 2);
    }
    if (file)
        fclose(file);

    int result = catalog_add_fact(catalog, "cpu", buffer_text(&cpu));
    buffer_free(&cpu);
    return result;
}

static int add_seconds(struct catalog *catalog, const char *key, uint64_t nanoseconds)
{
    char text[32];

    snprintf(text, sizeof(text), "%" PRIu64 ".%06" PRIu64, nanoseconds / NS_PER_SECOND,
             nanoseconds % NS_PER_SECOND / 1000);
    return catalog_add_fact(catalog, key, text);
}

/* A preemption between two readings would shift the result, so the tightest of several counts. */
static uint64_t wall_clock_lead(void)
{
    uint64_t lead = 0, tightest = UINT64_MAX;

    for (int i = 0; i < 3; i++) {
        uint64_t before = monotonic_ns();
        uint64_t wall = clock_ns(CLOCK_REALTIME);
        uint64_t taken = monotonic_ns() - before;

        if (taken < tightest) {
            tightest = taken;
            lead = wall - before - taken / 2;
        }
    }
    return lead;
}

int facts_describe_start(struct catalog *catalog, uint64_t start_time)
{
    /* The first start that this process describes names its run. */
    static atomic_uint_least32_t first_start;
    uint32_t none = 0;
    uint64_t wall = wall_clock_lead() + start_time;
    time_t seconds = (time_t)(wall / NS_PER_SECOND);
    char started[32] = "", zone[32] = "", run[24];
    struct tm fields;

    atomic_compare_exchange_strong(&first_start, &none, (uint32_t)hash_mix(wall, start_time) | 1);
    snprintf(run, sizeof(run), "%08" PRIx32 "%08" PRIx32, (uint32_t)atomic_load(&first_start),
             (uint32_t)getpid());
    if (gmtime_r(&seconds, &fields))
        strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", &fields);
    if (localtime_r(&seconds, &fields))
        strftime(zone, sizeof(zone), "%z %Z", &fields);
    if (catalog_add_fact(catalog, "started", started) || add_seconds(catalog, "start_time", wall) ||
        catalog_add_fact(catalog, "zone", zone) || catalog_add_fact(catalog, "run", run))
        return -ENOMEM;
    return add_seconds(catalog, "run_time", start_time);
}

int facts_describe(struct catalog *catalog, const struct target_spec *spec, uint64_t start_time)
{
    struct utsname system = {0};
    char cpus[24];

    uname(&system);
    snprintf(cpus, sizeof(cpus), "%ld", sysconf(_SC_NPROCESSORS_ONLN));

    if (describe_command(catalog, spec) || catalog_add_fact(catalog, "host", system.nodename) ||
        describe_cpu(catalog) || catalog_add_fact(catalog, "cpus", cpus) ||
        catalog_add_fact(catalog, "kernel", system.release) ||
        catalog_add_fact(catalog, "arch", system.machine) ||
        (start_time && facts_describe_start(catalog, start_time)) ||
        catalog_add_fact(catalog, "recorder", "pmcprof " PMCPROF_VERSION))
        return -ENOMEM;
    return 0;
}

int facts_describe_source(struct catalog *catalog, const struct source *source,
                          const struct target_spec *spec, uint64_t start_time)
{
    vec_for_each(event, &source->events) {
        if (event->only_tracks)
            continue;

        struct event_info info = {
            .name = catalog_string(catalog, event->name),
            .unit = catalog_string(catalog, event->unit),
            .frequency = event->frequency,
            .period = event->period,
            .user_only = event->user_only,
            .is_off_cpu = event->is_off_cpu,
        };
        if (catalog_event(catalog, &info) == NO_ID)
            return -ENOMEM;
    }
    if (facts_describe(catalog, spec, start_time) ||
        catalog_add_fact(catalog, source->name, source->setup))
        return -ENOMEM;
    return notices_add_all(&catalog->notices, &source->notices);
}

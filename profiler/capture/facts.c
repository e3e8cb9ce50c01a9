#include "profiler/capture/facts.h"

#include <inttypes.h>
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

int facts_describe_start(struct catalog *catalog, uint64_t start_time)
{
    time_t seconds =
        (time_t)((clock_ns(CLOCK_REALTIME) - monotonic_ns() + start_time) / NS_PER_SECOND);
    struct tm utc;
    char started[32] = "";

    if (gmtime_r(&seconds, &utc))
        strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", &utc);
    return catalog_add_fact(catalog, "started", started);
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
        facts_describe_start(catalog, start_time) ||
        catalog_add_fact(catalog, "recorder", "pmcprof " PMCPROF_VERSION))
        return -ENOMEM;
    return 0;
}

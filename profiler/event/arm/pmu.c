#include "profiler/event/arm/pmu.h"

#include "internal/buffer.h"
#include "profiler/perf/diagnosis.h"

#define CPUINFO_MAX ((size_t)256 * 1024)
#define COUNTERS_MAX 31       /* the most that PMCR.N can hold */
#define CODE_BR_MIS_PRED 0x10 /* every core has it, and only on a general counter */

static bool is_32_bit_driver(const char *name)
{
    return strncmp(name, "armv6", 5) == 0 || strncmp(name, "armv7", 5) == 0;
}

bool pmus_may_wrap(const struct pmus *pmus)
{
    vec_for_each(pmu, &pmus->list) {
        if (is_32_bit_driver(pmu->name))
            return true;
    }
    return false;
}

/* Reads a line such as "CPU part\t: 0xc09". */
static bool read_value(const char *line, const char *key, unsigned *value)
{
    size_t length = strlen(key);

    if (strncmp(line, key, length) != 0)
        return false;
    line += length + strspn(line + length, " \t");
    if (*line != ':')
        return false;
    *value = (unsigned)strtoul(line + 1, NULL, 0);
    return true;
}

static void find_part(char *cpuinfo, struct arm_pmu *arm)
{
    unsigned cpu = 0, implementer = 0, part = 0;
    char *rest;

    for (char *line = strtok_r(cpuinfo, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        read_value(line, "processor", &cpu);
        read_value(line, "CPU implementer", &implementer);
        if (!read_value(line, "CPU part", &part) || !cpus_has(&arm->pmu->cpus, (int)cpu))
            continue;
        if (!arm->implementer) {
            arm->implementer = implementer;
            arm->part = part;
        }
        arm->is_mixed |= implementer != arm->implementer || part != arm->part;
    }
}

/* Qualcomm's drivers advertise 8 bits in sysfs, and take a 20-bit encoding of their own. */
static unsigned code_bits_of(const char *name)
{
    if (strstr(name, "krait") || strstr(name, "scorpion"))
        return 20;
    return is_32_bit_driver(name) ? 8 : 16;
}

bool arm_pmu_identify(const struct pmu *pmu, struct arm_pmu *arm)
{
    if (!pmu->is_core || strncmp(pmu->name, "armv", 4) != 0)
        return false;
    *arm = (struct arm_pmu){.pmu = pmu, .code_bits = code_bits_of(pmu->name)};

    const char *driver = strstr(pmu->name, "cortex_");
    arm->driver = driver ? arm_core_by_name(driver) : NULL;

    char *cpuinfo = malloc(CPUINFO_MAX);
    if (cpuinfo && !procfs_text(cpuinfo, CPUINFO_MAX, "/proc/cpuinfo"))
        find_part(cpuinfo, arm);
    free(cpuinfo);

    /* Where /proc is hidden, the device tree is the best witness left. */
    if (!arm->implementer)
        arm->core = arm->driver;
    else if (!arm->is_mixed)
        arm->core = arm_core_by_part(arm->implementer, arm->part);
    return true;
}

bool arm_pmu_has_wrong_driver(const struct arm_pmu *arm)
{
    return arm->driver && arm->driver != arm->core;
}

/* The group is enabled, because the driver leaves a disabled leader out of its sum. */
static unsigned grow_group(const struct arm_pmu *arm, bool user_only)
{
    struct open_request request = {
        .attr = {.type = arm->pmu->type, .config = CODE_BR_MIS_PRED, .exclude_kernel = user_only},
        .cpu = -1,
        .group_fd = -1,
    };
    int fds[COUNTERS_MAX];
    unsigned count = 0;
    int result = 0;

    while (count < COUNTERS_MAX && (result = open_request(&request)) >= 0) {
        fds[count++] = result;
        request.group_fd = fds[0];
    }
    for (unsigned i = count; i > 0; i--)
        perf_syscalls->close(fds[i - 1]);
    return result >= 0 || result == -EINVAL ? count : 0;
}

unsigned arm_pmu_probe_counters(const struct arm_pmu *arm)
{
    unsigned count = grow_group(arm, false);

    return count ? count : grow_group(arm, true);
}

static void describe_pmu(const struct arm_pmu *arm, struct buffer *text)
{
    unsigned counters = arm_pmu_probe_counters(arm);

    buffer_printf(text, "%sCPUs %s: ", text->size ? "; " : "", cpus_format(&arm->pmu->cpus).text);
    if (arm->core)
        buffer_printf(text, "%s", arm->core->name);
    else if (arm->is_mixed)
        buffer_printf(text, "cores of different parts");
    else
        buffer_printf(text, "implementer 0x%02x, part 0x%03x", arm->implementer, arm->part);
    buffer_printf(text, ", driver %s", arm->pmu->name);
    if (counters)
        buffer_printf(text, ", %u counters beside the cycle counter", counters);
    if ((arm->core && !arm->core->filters_modes) || (arm->driver && !arm->driver->filters_modes))
        buffer_printf(text, ", which cannot tell user from kernel mode and so need "
                            "perf_event_paranoid 1 or lower");
}

static bool describe_fault(const struct arm_pmu *arm, struct buffer *text)
{
    if (arm->is_mixed)
        buffer_printf(text, "; one code may mean a different event on each, so give each kind of "
                            "core its own pmu node in the device tree");
    else if (arm_pmu_has_wrong_driver(arm) && arm->core)
        buffer_printf(text,
                      "; that is another core's driver, so pmcprof chooses the event codes "
                      "itself; set the device tree's pmu node to \"arm,%s-pmu\"",
                      arm->core->name);
    else if (arm_pmu_has_wrong_driver(arm))
        buffer_printf(text,
                      "; that is another core's driver, so an event may read 0 or count "
                      "something else; use a kernel with this core's own, such as a 64-bit one");
    return arm->is_mixed || arm_pmu_has_wrong_driver(arm);
}

int arm_pmus_describe(struct error *description)
{
    struct buffer text = {0};
    struct pmus pmus;
    struct arm_pmu arm;
    bool is_faulty = false;

    if (pmus_load(&pmus))
        return error_no_memory(description);
    vec_for_each(pmu, &pmus.list) {
        if (arm_pmu_identify(pmu, &arm)) {
            describe_pmu(&arm, &text);
            is_faulty |= describe_fault(&arm, &text);
        }
    }
    int result = !text.size ? -ENODEV : is_faulty ? -EINVAL : 0;

    error_describe(description, "%s", buffer_text(&text));
    buffer_free(&text);
    pmus_free(&pmus);
    return result;
}

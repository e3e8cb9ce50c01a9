#include "profiler/event/arm/pmu.h"

#include <strings.h>

#define CPUINFO_MAX ((size_t)256 * 1024)

static bool is_32_bit_driver(const char *name)
{
    return strncasecmp(name, "armv6", 5) == 0 || strncasecmp(name, "armv7", 5) == 0;
}

bool arm_pmu_is_32_bit(const struct pmu *pmu)
{
    return is_32_bit_driver(pmu->name);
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
    if (!pmu->is_core || strncasecmp(pmu->name, "armv", 4) != 0)
        return false;
    *arm = (struct arm_pmu){.pmu = pmu, .code_bits = code_bits_of(pmu->name)};

    const char *driver = strcasestr(pmu->name, "cortex");
    arm->driver = driver ? arm_core_by_name(driver) : NULL;

    char *cpuinfo = malloc(CPUINFO_MAX);
    if (cpuinfo && !procfs_text(cpuinfo, CPUINFO_MAX, "/proc/cpuinfo"))
        find_part(cpuinfo, arm);
    free(cpuinfo);

    /* Where /proc is hidden, the driver's name is the best guess. */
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

static void keep_own_cpus(struct pmu *pmu)
{
    struct pmu one_cpu = *pmu;
    struct cpus own = {0};
    struct arm_pmu arm;

    cpus_for_each(cpu, &pmu->cpus) {
        one_cpu.cpus = (struct cpus){0};
        cpus_add(&one_cpu.cpus, cpu);
        if (arm_pmu_identify(&one_cpu, &arm) && arm.driver && arm.core == arm.driver)
            cpus_add(&own, cpu);
    }
    if (cpus_count(&own))
        pmu->cpus = own;
}

void arm_pmus_find_cpus(struct pmus *pmus)
{
    vec_for_each(pmu, &pmus->list) {
        if (pmus->core_count > 1 && pmu->is_core && !pmu->lists_cpus)
            keep_own_cpus(pmu);
    }
}

#include "profiler/doctor/arm_cores.h"

#include "internal/buffer.h"
#include "profiler/event/arm/pmu.h"
#include "profiler/perf/diagnosis.h"

#define COUNTERS_MAX 31       /* the most that PMCR.N can hold */
#define CODE_BR_MIS_PRED 0x10 /* every core has it, and only on a general counter */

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

/* How many general counters the driver hands out; 0 when this user may not try. */
static unsigned count_counters(const struct arm_pmu *arm)
{
    unsigned count = grow_group(arm, false);

    return count ? count : grow_group(arm, true);
}

static void describe_pmu(const struct arm_pmu *arm, struct buffer *text)
{
    unsigned counters = count_counters(arm);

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
    arm_pmus_find_cpus(&pmus);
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

#include "profiler/event/arm/cores.h"

#include <strings.h>

#define CORTEX_PREFIX_LENGTH (sizeof("cortex-") - 1)
#define PART_CORTEX_A12 0xc0d

const struct arm_core *arm_core_by_part(unsigned implementer, unsigned part)
{
    if (implementer != ARM_IMPLEMENTER_ARM)
        return NULL;
    /* Arm folded the A12 into the A17; chips sold as A17, such as the RK3288, give either part. */
    if (part == PART_CORTEX_A12)
        return arm_core_by_name("a17");

    for (const struct arm_core *core = arm_cores; core->name; core++) {
        if (core->part == part)
            return core;
    }
    return NULL;
}

const struct arm_core *arm_core_by_name(const char *name)
{
    if (strncasecmp(name, "cortex-", CORTEX_PREFIX_LENGTH) == 0 ||
        strncasecmp(name, "cortex_", CORTEX_PREFIX_LENGTH) == 0)
        name += CORTEX_PREFIX_LENGTH;
    if (strcasecmp(name, "a12") == 0)
        name = "a17";

    for (const struct arm_core *core = arm_cores; core->name; core++) {
        if (strcasecmp(core->name + CORTEX_PREFIX_LENGTH, name) == 0)
            return core;
    }
    return NULL;
}

const struct arm_event *arm_event_by_name(const struct arm_core *core, const char *name)
{
    const struct arm_event *elsewhere = NULL;

    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (strcasecmp(event->name, name) != 0)
            continue;
        if (!core || arm_core_has(core, event))
            return event;
        elsewhere = event;
    }
    return elsewhere;
}

const struct arm_event *arm_event_by_code(const struct arm_core *core, uint64_t code)
{
    for (const struct arm_event *event = arm_events; event->name; event++) {
        if (event->code == code && arm_event_is_listed(core, event))
            return event;
    }
    return NULL;
}

const struct arm_event *arm_event_substitute(const struct arm_core *core,
                                             const struct arm_event *missing)
{
    for (const struct arm_substitute *entry = arm_substitutes; entry->cores; entry++) {
        if ((entry->cores & core->bit) && entry->missing == missing->code)
            return arm_event_by_code(core, entry->instead);
    }
    return NULL;
}

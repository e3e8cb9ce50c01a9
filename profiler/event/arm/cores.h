/* Finds ARMv7 cores and their events in the tables. */
#ifndef PMC_EVENT_ARM_CORES_H
#define PMC_EVENT_ARM_CORES_H

#include "profiler/event/arm/tables.h"

static inline bool arm_core_has(const struct arm_core *core, const struct arm_event *event)
{
    return event->cores & core->bit;
}

static inline bool arm_event_is_architected(const struct arm_event *event)
{
    return event->code <= ARM_LAST_ARCHITECTED;
}

/* The core's own events, and the architected ones that it lacks. */
static inline bool arm_event_is_listed(const struct arm_core *core, const struct arm_event *event)
{
    return arm_core_has(core, event) || arm_event_is_architected(event);
}

/* These return NULL when nothing matches. */
const struct arm_core *arm_core_by_part(unsigned implementer, unsigned part);

/* Takes "cortex-a9", "cortex_a9" or "a9", in any letter case. */
const struct arm_core *arm_core_by_name(const char *name);

/* In any letter case. The core's own event if it has one, else another core's. Core may be NULL. */
const struct arm_event *arm_event_by_name(const struct arm_core *core, const char *name);

/* What the code means on this core: an event that it has, or an architected one that it lacks. */
const struct arm_event *arm_event_by_code(const struct arm_core *core, uint64_t code);

const struct arm_event *arm_event_substitute(const struct arm_core *core,
                                             const struct arm_event *missing);

#endif

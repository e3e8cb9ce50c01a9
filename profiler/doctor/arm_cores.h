/* The doctor's check of ARM cores. */
#ifndef PMC_DOCTOR_ARM_CORES_H
#define PMC_DOCTOR_ARM_CORES_H

#include "internal/error.h"

/*
 * Describes each ARM PMU: its core, its counters and what it cannot do. Returns 0, -ENODEV when
 * there is none, or another negative errno when the description ends with a fault and its remedy.
 */
int arm_pmus_describe(struct error *description);

#endif

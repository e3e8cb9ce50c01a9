/*
 * Which ARM core is behind a PMU. The PMU's name comes from the device tree and says only which
 * driver is bound; what the event codes mean depends on the part number in /proc/cpuinfo.
 */
#ifndef PMC_EVENT_ARM_PMU_H
#define PMC_EVENT_ARM_PMU_H

#include "os/pmu.h"
#include "profiler/event/arm/cores.h"

struct arm_pmu {
    const struct pmu *pmu;
    const struct arm_core *core;   /* NULL unless all its CPUs are one core that has a table */
    const struct arm_core *driver; /* the core that the driver is meant for, or NULL */
    unsigned implementer, part;    /* of its first CPU; 0 when unknown */
    unsigned code_bits;            /* the kernel silently drops any others from a raw code */
    bool is_mixed;                 /* its CPUs are of different parts */
};

/* ARMv7 counters have 32 bits, and wrap unseen if the overflow interrupt is missing or dead. */
bool pmus_may_wrap(const struct pmus *pmus);

bool arm_pmu_is_32_bit(const struct pmu *pmu);

/* Before Linux 4.9, sysfs does not say which CPUs each PMU of a big.LITTLE machine has. */
void arm_pmus_find_cpus(struct pmus *pmus);

/* False unless this is the core PMU of an ARM CPU. */
bool arm_pmu_identify(const struct pmu *pmu, struct arm_pmu *arm);

/* The driver then gives generic events the codes of another core. */
bool arm_pmu_has_wrong_driver(const struct arm_pmu *arm);

#endif

/*
 * The checks of `doctor --thorough`: workloads with known answers, on each kind of core. A check is
 * limited where the machine lacks what it needs, and failed where it gives a wrong answer.
 */
#ifndef PMC_SELFTEST_SELFTEST_H
#define PMC_SELFTEST_SELFTEST_H

#include "profiler/doctor/doctor.h"

/*
 * Reports each check as it finishes. It moves the calling thread from CPU to CPU, and restores its
 * affinity at the end. Returns 0 or -ENOMEM.
 */
int selftest_run(void (*report)(void *context, const struct check *check), void *context);

#endif

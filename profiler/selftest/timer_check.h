/* The doctor's check of the timer sampler, which it tries on a busy shell. */
#ifndef PMC_SELFTEST_TIMER_CHECK_H
#define PMC_SELFTEST_TIMER_CHECK_H

#include "profiler/doctor/doctor.h"

/* It forks, so the caller must have no other thread. */
struct check timer_check_run(void);

#endif

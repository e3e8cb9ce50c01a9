/* What the timer sampler lacks, misses, and changes in the program that it traces. */
#ifndef PMC_NOTICE_TIMER_H
#define PMC_NOTICE_TIMER_H

#include "notice/notices.h"

extern const struct notice_kind notice_timer_for_perf;
extern const struct notice_kind notice_timer_rate;
extern const struct notice_kind notice_timer_user_only;
extern const struct notice_kind notice_tracer_died;

/* The subject of these is a thread's name, and the detail a share of the CPU time. */
extern const struct notice_kind notice_timer_blocked;
extern const struct notice_kind notice_timer_delayed;
extern const struct notice_kind notice_timer_bursts;
extern const struct notice_kind notice_timer_seccomp;
extern const struct notice_kind notice_timer_foreign;
extern const struct notice_kind notice_timer_refused;

/* The subject of these is a program's name. */
extern const struct notice_kind notice_traced_setuid;
extern const struct notice_kind notice_traced_leak_checker;
extern const struct notice_kind notice_traced_debugger;
extern const struct notice_kind notice_traced_interrupted;

#endif

/* Fallbacks and losses while sampling. */
#ifndef PMC_NOTICE_SAMPLING_H
#define PMC_NOTICE_SAMPLING_H

#include "notice/notices.h"

extern const struct notice_kind notice_smaller_ring;
extern const struct notice_kind notice_smaller_stack_copy;
extern const struct notice_kind notice_rate_limited;
extern const struct notice_kind notice_period_raised;
extern const struct notice_kind notice_clock_for_cycles;
extern const struct notice_kind notice_mappings_unreadable;
extern const struct notice_kind notice_target_warning;
extern const struct notice_kind notice_tracking_lost;
extern const struct notice_kind notice_waits_sampled;
extern const struct notice_kind notice_wait_stacks_refused;
extern const struct notice_kind notice_wait_ends_lost;
extern const struct notice_kind notice_waits_ended_elsewhere;
extern const struct notice_kind notice_waits_ended_at_switch;
extern const struct notice_kind notice_waits_adjusted;
extern const struct notice_kind notice_wall_clock_short;
extern const struct notice_kind notice_stray_samples;
extern const struct notice_kind notice_short_threads;
extern const struct notice_kind notice_children_left_out;
extern const struct notice_kind notice_starved;
extern const struct notice_kind notice_ended_before_delay;
extern const struct notice_kind notice_always_paused;
extern const struct notice_kind notice_writing_resumed;
extern const struct notice_kind notice_window_overflowed;

#endif

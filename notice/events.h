/* Fallbacks and gaps in opening and counting events. */
#ifndef PMC_NOTICE_EVENTS_H
#define PMC_NOTICE_EVENTS_H

#include "notice/notices.h"

extern const struct notice_kind notice_event_caveat;
extern const struct notice_kind notice_threads_missed_in_attach;
extern const struct notice_kind notice_user_mode_only;
extern const struct notice_kind notice_modes_changed;
extern const struct notice_kind notice_threads_counted_late;
extern const struct notice_kind notice_threads_exited_too_fast;
extern const struct notice_kind notice_preemption_unknown;
extern const struct notice_kind notice_threads_followed;
extern const struct notice_kind notice_stack_copy_unsafe;
extern const struct notice_kind notice_short_ring;
extern const struct notice_kind notice_group_is_read;

#endif

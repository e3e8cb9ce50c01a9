/* Notices about which processes were attached to. */
#ifndef PMC_NOTICE_TARGETS_H
#define PMC_NOTICE_TARGETS_H

#include "notice/notices.h"

extern const struct notice_kind notice_processes_gone;
extern const struct notice_kind notice_processes_refused;
extern const struct notice_kind notice_subprocesses_left_out;
extern const struct notice_kind notice_cgroup_not_followed;
extern const struct notice_kind notice_latecomers_left_out;

#endif

/* Why samples in a Python interpreter can lack their Python frames. */
#ifndef PMC_NOTICE_PYTHON_H
#define PMC_NOTICE_PYTHON_H

#include "notice/notices.h"

extern const struct notice_kind notice_python_unknown;
extern const struct notice_kind notice_python_unreadable;
extern const struct notice_kind notice_python_not_in_perf_data;

/* Counts the samples that lack them. It is a warning only if they are enough to move a share. */
struct notice notice_of_missing_python_frames(uint64_t samples, uint64_t unread,
                                              uint64_t mismatched);

#endif

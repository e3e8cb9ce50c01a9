/* Why samples in a Python interpreter can lack their Python frames. */
#ifndef PMC_NOTICE_PYTHON_H
#define PMC_NOTICE_PYTHON_H

#include "notice/notices.h"

extern const struct notice_kind notice_python_unknown;
extern const struct notice_kind notice_python_unreadable;
extern const struct notice_kind notice_python_not_in_perf_data;
extern const struct notice_kind notice_python_frames_missing;

#endif

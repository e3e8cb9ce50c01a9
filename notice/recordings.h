/* What was wrong with a recording or a perf.data file that could still be read. */
#ifndef PMC_NOTICE_RECORDINGS_H
#define PMC_NOTICE_RECORDINGS_H

#include "notice/notices.h"

extern const struct notice_kind notice_damaged_magic;
extern const struct notice_kind notice_one_build_id_for_several;
extern const struct notice_kind notice_records_skipped;
extern const struct notice_kind notice_perf_data_damaged;
extern const struct notice_kind notice_still_growing;
extern const struct notice_kind notice_cut_short;
extern const struct notice_kind notice_bytes_after_end;
extern const struct notice_kind notice_newer_chunks;
extern const struct notice_kind notice_damaged;
extern const struct notice_kind notice_damaged_uncounted;

#endif

/* What can be missing or doubtful about names, lines and inlined calls. */
#ifndef PMC_NOTICE_NAMES_H
#define PMC_NOTICE_NAMES_H

#include "notice/notices.h"

extern const struct notice_kind notice_mini_debug_unread;
extern const struct notice_kind notice_split_dwarf_missing;
extern const struct notice_kind notice_dwarf_damaged;
extern const struct notice_kind notice_supplement_missing;
extern const struct notice_kind notice_dwarf_compression_unknown;
extern const struct notice_kind notice_name_notices_withheld;
extern const struct notice_kind notice_lines_interrupted;

#endif

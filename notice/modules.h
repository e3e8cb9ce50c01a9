/* What can be missing or doubtful about the files that code ran from. */
#ifndef PMC_NOTICE_MODULES_H
#define PMC_NOTICE_MODULES_H

#include "notice/notices.h"

extern const struct notice_kind notice_debug_file_of_another_build;
extern const struct notice_kind notice_debuginfod_without_server;
extern const struct notice_kind notice_debuginfod_without_library;
extern const struct notice_kind notice_debuginfod_failed;
extern const struct notice_kind notice_jit_map_too_large;
extern const struct notice_kind notice_jit_addresses_reused;
extern const struct notice_kind notice_jit_lines_skipped;
extern const struct notice_kind notice_file_overwritten;
extern const struct notice_kind notice_file_unverified;
extern const struct notice_kind notice_file_read_from_process;
extern const struct notice_kind notice_more_modules_unusable;
extern const struct notice_kind notice_module_unusable;
extern const struct notice_kind notice_jit_map_of_two_programs;
extern const struct notice_kind notice_jitdump_too_large;
extern const struct notice_kind notice_jitdump_out_of_room;
extern const struct notice_kind notice_jitdump_unmappable;
extern const struct notice_kind notice_jitdump_damaged;
extern const struct notice_kind notice_jitdump_overwritten;
extern const struct notice_kind notice_jitdump_records_skipped;
extern const struct notice_kind notice_jitdump_unflushed;
extern const struct notice_kind notice_jitdump_counts_cycles;
extern const struct notice_kind notice_jitdump_other_clock;
extern const struct notice_kind notice_jit_code_replaced_unseen;
extern const struct notice_kind notice_jit_map_came_late;
extern const struct notice_kind notice_jvm_frames_unread;

#endif

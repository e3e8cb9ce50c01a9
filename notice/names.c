#include "notice/names.h"

const struct notice_kind notice_mini_debug_unread = {
    .wording = "the MiniDebugInfo of {subject} was not read: this build lacks liblzma-dev",
};

const struct notice_kind notice_split_dwarf_missing = {
    .wording = "inlined calls are missing in {subject}: its .dwo files or its .dwp were not found, "
               "or are from another build; pass their directory with --debug-dir",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_dwarf_damaged = {
    .wording = "lines are missing in {subject}: its debug information is damaged",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_supplement_missing = {
    .wording = "lines are missing in {subject}: part of its debug information is in {detail}, "
               "which was not found; pass its directory with --debug-dir",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_dwarf_compression_unknown = {
    .wording = "lines are missing in {subject}: its debug sections are compressed in a way that "
               "this build cannot read; zstd needs libzstd-dev",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_name_notices_withheld = {
    .wording = "{0} more {0|notice|notices} about names and lines {0|is|are} left out",
};

const struct notice_kind notice_lines_interrupted = {
    .wording = "reading debug information was interrupted, so some lines and inlined calls are "
               "missing; report --symfs / adds them",
    .topic = TOPIC_LINES_INTERRUPTED,
};

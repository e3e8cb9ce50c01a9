#include "notice/modules.h"

const struct notice_kind notice_debug_file_of_another_build = {
    .wording = "{detail} was not used for {subject}: it is from another build",
};

const struct notice_kind notice_debuginfod_without_server = {
    .wording = "debuginfod was not asked: name a server in DEBUGINFOD_URLS",
};

const struct notice_kind notice_debuginfod_without_library = {
    .wording = "debuginfod was not asked: it needs the package libdebuginfod1 and a dynamically "
               "linked pmcprof",
};

const struct notice_kind notice_debuginfod_failed = {
    .wording = "debuginfod failed: {detail}; check DEBUGINFOD_URLS",
};

const struct notice_kind notice_jit_map_too_large = {
    .wording = "only the first {0} MB of perf-{1}.map were read",
};

const struct notice_kind notice_jit_addresses_reused = {
    .wording = "perf-{0}.map gives some sampled addresses several names in turn, and does not say "
               "when: the last is shown",
};

const struct notice_kind notice_jit_lines_skipped = {
    .wording = "{0} {0|line|lines} of perf-{1}.map {0|was|were} skipped: {0|it is|they are} not "
               "START SIZE NAME",
};

const struct notice_kind notice_file_overwritten = {
    .wording = "names or lines are missing in {subject}: {detail} was overwritten while in use; "
               "pass report a copy of the old file with --symfs",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_file_unverified = {
    .wording = "names in {subject} are unverified: the recording has no build id to check {detail} "
               "against",
};

const struct notice_kind notice_file_read_from_process = {
    .wording = "names may be missing in {subject}: the file {detail}, so it was read from the "
               "process, which has only exported names; record as root, or pass report a copy with "
               "--debug-dir",
    .topic = TOPIC_MODULE_INCOMPLETE,
};

const struct notice_kind notice_more_modules_unusable = {
    .wording = "no names for {0} more {0|module|modules} either",
    .topic = TOPIC_MODULE_UNUSABLE,
};

const struct notice_kind notice_module_unusable = {
    .wording = "no names for {subject}: {detail}",
    .topic = TOPIC_MODULE_UNUSABLE,
};

const struct notice_kind notice_jit_map_of_two_programs = {
    .wording = "process {0} generated code in two programs, before and after exec, and "
               "perf-{0}.map does not say which it describes: some names may be those of the other",
};

const struct notice_kind notice_jitdump_too_large = {
    .wording = "only the first {0} MB of {subject} were read",
};

const struct notice_kind notice_jitdump_out_of_room = {
    .wording = "{subject} does not fit in pmcprof's address space, so code after its byte {0} has "
               "no names or those of earlier code; raise 'ulimit -v', or use a perf map",
};

const struct notice_kind notice_jitdump_unmappable = {
    .wording = "{subject} could not be mapped ({detail}), so code after its byte {0} has no names "
               "or those of earlier code; put it on another file system",
};

const struct notice_kind notice_jitdump_damaged = {
    .wording =
        "{subject} is damaged after byte {0}, so later code has no names or those of earlier code",
};

const struct notice_kind notice_jitdump_overwritten = {
    .wording = "{subject} was overwritten or truncated while in use, so {0} sampled {0|function "
               "lacks|functions lack} its names; let each program write a file of its own",
};

const struct notice_kind notice_jitdump_records_skipped = {
    .wording = "{0} {0|record|records} of {subject} {0|was|were} skipped: {0|it does not fit "
               "its|they do not fit their} layout",
};

const struct notice_kind notice_jitdump_unflushed = {
    .wording = "the runtime has not written out the end of jit-{0}.dump, so its newest code may "
               "lack names; record until the process exits",
};

const struct notice_kind notice_jitdump_counts_cycles = {
    .wording = "jit-{0}.dump gives some sampled addresses several names in turn, and its times are "
               "cycle counts: the last is shown; run it without JITDUMP_USE_ARCH_TIMESTAMP",
};

const struct notice_kind notice_jitdump_other_clock = {
    .wording = "jit-{0}.dump gives some sampled addresses several names in turn, and the recording "
               "has another clock: the last is shown; record with 'perf record -k mono'",
};

const struct notice_kind notice_jit_code_replaced_unseen = {
    .wording =
        "{0} {0|address|addresses} in generated code held two functions within moments, and their "
        "jitdump came too late to tell those samples apart: the first is shown",
};

const struct notice_kind notice_jit_map_came_late = {
    .wording = "generated code is named from perf-{0}.map, which was written after the recording: "
               "code that was replaced in between has the name of its successor",
};

const struct notice_kind notice_jvm_frames_unread = {
    .wording =
        "the JVM's frames were followed by frame pointers, as its memory could not be read; unless "
        "it ran with -XX:+PreserveFramePointer, callers of compiled methods may be missing",
};

#include "notice/events.h"

const struct notice_kind notice_event_caveat = {
    .wording = "{subject}: {detail}",
};

const struct notice_kind notice_threads_missed_in_attach = {
    .wording = "threads that started while attaching may be left out: {detail}",
};

const struct notice_kind notice_user_mode_only = {
    .wording = "measuring user mode only: {detail}",
    .topic = TOPIC_MACHINE,
};

const struct notice_kind notice_modes_changed = {
    .wording = "{detail}",
};

const struct notice_kind notice_threads_counted_late = {
    .wording = "{0}.{1}% of the CPU time is in no thread's counts: this kernel does not report "
               "them as a thread exits, so each is counted only from just after its start; the "
               "totals without --per-thread are exact",
};

const struct notice_kind notice_threads_exited_too_fast = {
    .wording = "threads exited too fast to list them all; the counts of the missing ones are in "
               "the main thread's",
};

const struct notice_kind notice_preemption_unknown = {
    .wording = "every wait shows as [blocked], also when the thread was only preempted: telling "
               "them apart needs Linux 4.17",
};

const struct notice_kind notice_threads_followed = {
    .wording = "a new thread or process gets the counters of a group with S only shortly after it "
               "starts, since inheriting them needs Linux 6.12; -a misses nothing",
};

const struct notice_kind notice_stack_copy_unsafe = {
    .wording = "copying only {0} bytes of each stack, so most stacks are truncated: a larger copy "
               "can make a 32-bit kernel warn, and {subject} would turn that into a panic; switch "
               "it off to get whole stacks",
};

const struct notice_kind notice_short_ring = {
    .wording = "a ring holds only {0} ms of samples, so a busy machine may lose some",
};

const struct notice_kind notice_group_is_read = {
    .wording = "each sample of {subject} is charged with all that its group counted since the "
               "previous one, so functions that alternate faster than that share their figures; a "
               "higher rate narrows this",
};

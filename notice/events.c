#include "notice/events.h"

const struct notice_kind notice_event_caveat = {
    .wording = "{subject}: {detail}",
};

const struct notice_kind notice_threads_missed_in_attach = {
    .wording = "threads that started while attaching may be left out: {detail}",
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

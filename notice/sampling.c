#include "notice/sampling.h"

const struct notice_kind notice_smaller_ring = {
    .wording = "using a smaller ring, {0} KB for each CPU instead of {1} KB: {detail}",
};

const struct notice_kind notice_smaller_stack_copy = {
    .wording = "copying only {0} bytes of each stack, to fit a ring of {1} KB; deep stacks may be "
               "truncated",
};

const struct notice_kind notice_rate_limited = {
    .wording = "sampling at {0} Hz instead of {1}, the kernel's limit; run 'sudo sysctl "
               "kernel.perf_event_max_sample_rate={1}'",
};

const struct notice_kind notice_period_raised = {
    .wording = "sampling {subject} every {0} nanoseconds, the shortest period of the kernel's "
               "timer",
};

const struct notice_kind notice_clock_for_cycles = {
    .wording = "sampling cpu-clock instead of cycles: {detail}; see 'pmcprof doctor'",
    .topic = TOPIC_MACHINE,
};

const struct notice_kind notice_mappings_unreadable = {
    .wording = "the mappings of {0} running processes could not be read, so their code shows as "
               "[unknown]; record as root to name it",
};

const struct notice_kind notice_target_warning = {
    .wording = "{detail}",
};

const struct notice_kind notice_tracking_lost = {
    .wording = "{0} records of mappings, names, forks and exits were lost{detail}, so some samples "
               "may lack their function or thread name; record on a less loaded machine",
};

const struct notice_kind notice_waits_sampled = {
    .wording =
        "waits are sampled, about {0} times a second, so short ones are estimates and have no "
        "kernel frames; exact waits need perf events and root, or kernel.perf_event_paranoid=1",
};

const struct notice_kind notice_wait_stacks_refused = {
    .wording = "the waits of {0} threads lack their stacks, as pmcprof has no right to read their "
               "memory; record as root{detail}",
};

const struct notice_kind notice_waits_left_out = {
    .wording = "{0} waits are left out of off-cpu because their end was not seen; record every "
               "CPU, with larger rings (-m)",
};

const struct notice_kind notice_stray_samples = {
    .wording = "{0} samples belong to no event and were left out",
};

const struct notice_kind notice_short_threads = {
    .wording = "{subject}: {0} threads or processes ended within their first few periods, so their "
               "code shows too little or not at all, by up to {1}% of the total; {detail}, or "
               "record with -a",
};

const struct notice_kind notice_children_left_out = {
    .wording = "child processes that were running before pmcprof attached are left out, and {0} of "
               "them used {1} ms of CPU meanwhile; add them with --subprocesses, or -p {detail}",
    .topic = TOPIC_WORK_ELSEWHERE,
};

const struct notice_kind notice_ended_before_delay = {
    .wording = "the run ended after {0} ms, before the delay of {1} ms was over; shorten --delay",
    .topic = TOPIC_NEVER_MEASURED,
};

const struct notice_kind notice_always_paused = {
    .wording = "sampling was paused throughout; switch it on with SIGUSR1, or with enable on the "
               "--control FIFO",
    .topic = TOPIC_NEVER_MEASURED,
};

const struct notice_kind notice_writing_resumed = {
    .wording = "writing resumed after about {1} s in which no file could be written, and {0} "
               "samples were dropped; leave more room, or limit the files with --switch-max-size",
};

const struct notice_kind notice_window_overflowed = {
    .wording = "only the last {0} s fit in the {1} MB that --last may use; lower -F, or keep "
               "more on disk with --switch-output",
};

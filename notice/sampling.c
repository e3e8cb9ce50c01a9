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
    .wording = "the mappings of {0} running {0|process|processes} could not be read, so "
               "{0|its|their} code shows as [unknown]; record as root to name it",
};

const struct notice_kind notice_target_warning = {
    .wording = "{detail}",
};

const struct notice_kind notice_tracking_lost = {
    .wording =
        "{0} {0|record|records} of mappings, names, forks and exits {0|was|were} lost{detail}, so "
        "some samples may lack their function or thread name; record on a less loaded machine",
};

const struct notice_kind notice_waits_sampled = {
    .wording =
        "waits are sampled, about {0} times a second, so short ones are estimates and have no "
        "kernel frames; exact waits need perf events and root, or kernel.perf_event_paranoid=1",
};

const struct notice_kind notice_wait_stacks_refused = {
    .wording = "the waits of {0} {0|thread|threads} lack their stacks, as pmcprof has no right to "
               "read {0|its|their} memory; record as root{detail}",
};

#define WAITS_LEFT_OUT "{0} {0|wait is|waits are} left out of off-cpu because "

const struct notice_kind notice_wait_ends_lost = {
    .wording = WAITS_LEFT_OUT
    "{0|its end was|their ends were} among the records that were lost; enlarge the rings with -m",
};

const struct notice_kind notice_waits_ended_elsewhere = {
    .wording = WAITS_LEFT_OUT
    "{0|it|they} ended on a CPU that was not recorded; record every CPU, without -C",
};

const struct notice_kind notice_waits_ended_at_switch = {
    .wording = WAITS_LEFT_OUT "{0|it|they} ended in the moment that sampling takes to start, pause "
                              "or stop on one CPU after another; nothing needs mending",
};

const struct notice_kind notice_waits_adjusted = {
    .wording =
        "off-cpu: waits were made {0}% {detail} ({1} ms in all), so that with {subject} they "
        "add up to the time that passed; the two disagree by microseconds at each switch, "
        "and threads switched very often; nothing needs mending",
};

const struct notice_kind notice_wall_clock_short = {
    .wording =
        "wall-clock is about {0}% short: threads were on a CPU for {1} ms that {subject} has "
        "no samples of, as when samples are lost, a host pauses the "
        "machine, or the kernel is not sampled; add that to the time on a CPU",
};

const struct notice_kind notice_stray_samples = {
    .wording = "{0} {0|sample belongs|samples belong} to no event and {0|was|were} left out",
};

const struct notice_kind notice_short_threads = {
    .wording = "{subject}: {0} {0|thread or process|threads or processes} ended within "
               "{0|its|their} first few periods, so {0|its|their} "
               "code shows too little or not at all, by up to {1}% of the total; {detail}, or "
               "record with -a",
};

const struct notice_kind notice_children_left_out = {
    .wording = "child processes that were running before pmcprof attached are left out, and {0} of "
               "them used {1} ms of CPU meanwhile; add them with --subprocesses, or -p {detail}",
    .topic = TOPIC_WORK_ELSEWHERE,
};

const struct notice_kind notice_starved = {
    .wording = "the target was ready to run for most of the time, but hardly got a CPU; record "
               "with less other work on its CPUs, or raise its priority or its CPU limit",
    .topic = TOPIC_STARVED,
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
               "{0|sample was|samples were} dropped; leave more room, or limit the files with "
               "--switch-max-size",
};

const struct notice_kind notice_window_overflowed = {
    .wording = "only the last {0} s fit in the {1} MB that --last may use; sample less often, or "
               "keep more on disk with --switch-output",
};

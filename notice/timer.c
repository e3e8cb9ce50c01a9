#include "notice/timer.h"

#define USE_PERF "perf events would sample it; 'pmcprof doctor' says how to allow them"

const struct notice_kind notice_timer_for_perf = {
    .wording = "sampling with timers, so without kernel frames, hardware events or rates above {0} "
               "Hz; those need perf events, but {detail}",
    .topic = TOPIC_MACHINE,
};

const struct notice_kind notice_timer_rate = {
    .wording = "sampling at {0} Hz instead of {1}, as timers follow the kernel's tick; perf events "
               "go faster",
};

const struct notice_kind notice_timer_user_only = {
    .wording = "sampling user mode only, since a timer would interrupt system calls on this "
               "kernel; perf events would sample the rest",
    .topic = TOPIC_MACHINE,
};

const struct notice_kind notice_tracer_died = {
    .wording = "sampling ended early, as the process pmc-tracer was killed",
};

const struct notice_kind notice_timer_blocked = {
    .wording = "{detail} of the CPU time has no samples: threads such as '{subject}' had the "
               "timer's signal blocked; " USE_PERF,
};

const struct notice_kind notice_timer_delayed = {
    .wording = "{detail} of the CPU time was sampled where threads such as '{subject}' change "
               "their signal mask, and includes what they did with signals blocked; perf events "
               "would place it exactly",
};

const struct notice_kind notice_timer_bursts = {
    .wording =
        "{detail} of the CPU time is in threads such as '{subject}' that run mostly between two "
        "timer ticks, so the shares within them are rough; perf events would sample them evenly",
};

const struct notice_kind notice_timer_seccomp = {
    .wording = "{detail} of the CPU time has no samples: threads such as '{subject}' have a "
               "seccomp filter, which might kill them for making a timer; " USE_PERF,
};

const struct notice_kind notice_timer_foreign = {
    .wording = "{detail} of the CPU time has no samples: programs such as '{subject}' have another "
               "word size than this pmcprof; " USE_PERF,
};

const struct notice_kind notice_timer_refused = {
    .wording = "{detail} of the CPU time has no samples: threads such as '{subject}' could not be "
               "given a timer, as they hide their memory or are at 'ulimit -i'; record as root",
};

const struct notice_kind notice_traced_setuid = {
    .wording = "'{subject}' runs without its setuid, setgid or file privileges, which a traced "
               "program never gets; record as root",
};

const struct notice_kind notice_traced_leak_checker = {
    .wording = "'{subject}' has LeakSanitizer, which fails at exit in a traced program; set "
               "LSAN_OPTIONS=detect_leaks=0",
};

const struct notice_kind notice_traced_debugger = {
    .wording = "'{subject}' may use ptrace, as a debugger does, and that fails on processes that "
               "the timer sampler traces; record it with perf events",
};

const struct notice_kind notice_traced_interrupted = {
    .wording = "tracing made a system call of '{subject}' fail with EINTR, and this kernel offers "
               "no way to restart it; perf events do not do that",
};

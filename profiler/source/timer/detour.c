#include "profiler/source/timer/detour.h"

#include <signal.h>
#include <sys/syscall.h>

#include "internal/clock.h"
#include "os/maps.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/source/timer/signal_mask.h"

#define RED_ZONE_BYTES 128
#define SEARCHED_BYTES 16384

/*
 * The calling thread's clocks that the kernel advances at each tick that finds it running. A timer
 * on one of them fires at every such tick, and its overrun counts the ticks of a long system call.
 */
#define CLOCK_THREAD_TICKS (-4)
#define CLOCK_THREAD_USER_TICKS (-3)

/* A fault that is raised while blocked makes the kernel reset its handler. */
#define FAULTS                                                                             \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
     SIGNAL_BIT(SIGSYS))

/* The start of the kernel's struct sigevent, which ignores the rest. */
struct timer_event {
    unsigned long value;
    int signal, notify, tid;
    int timer; /* where the kernel is to put the id */
};

/* As the call takes it, whatever size of time_t our own libc uses. */
struct timer_span {
    long seconds, nanoseconds;
};

static bool needs_timer(const struct tracees *tracees, const struct tracee *tracee)
{
    return !tracees->is_leaving && tracee->timer_signal != tracee->process->signal;
}

bool detour_is_needed(const struct tracees *tracees, const struct tracee *tracee)
{
    const struct traced_process *process = tracee->process;

    if (tracee->obstacle || tracee->awaits_exec)
        return false;
    return needs_timer(tracees, tracee) || (tracees->is_leaving && process->stale_timers.count);
}

void detour_retire_timer(struct tracee *tracee)
{
    /* Without memory the timer stays. Its signal is ignored once we have gone. */
    if (tracee->timer != NO_TIMER)
        (void)vec_push(&tracee->process->stale_timers, tracee->timer);
    tracee->timer = NO_TIMER;
    tracee->timer_signal = 0;
}

static unsigned long search_code(const struct tracee *tracee, uint64_t start, uint64_t end)
{
    uint8_t code[SEARCHED_BYTES];

    for (size_t size = 1; size && start < end; start += size) {
        size = end - start < sizeof(code) ? (size_t)(end - start) : sizeof(code);
        size = tracee_read(tracee, (unsigned long)start, code, size);
        for (size_t at = 0; at + call_instruction.size <= size; at += call_instruction.alignment)
            if (memcmp(code + at, call_instruction.bytes, call_instruction.size) == 0)
                return (unsigned long)(start + at);
    }
    return 0;
}

/* The kernel's own pages, whose names start with '[', are never unmapped. Files come second. */
static unsigned long search_mappings(const struct tracee *tracee, char initial)
{
    FILE *file = procfs_open("/proc/%d/maps", tracee->tid);
    unsigned long site = 0;
    char *line = NULL;
    size_t capacity = 0;

    for (struct maps_line mapping; file && !site && getline(&line, &capacity, file) > 0;)
        if (maps_parse(line, &mapping) && mapping.executable && mapping.path[0] == initial)
            site = search_code(tracee, mapping.start, mapping.end);
    free(line);
    if (file)
        fclose(file);
    return site;
}

static bool find_call_site(const struct tracee *tracee, unsigned long pc)
{
    struct traced_process *process = tracee->process;
    unsigned long size = call_instruction.size, *site = &process->call_site;

    *site = *site ? search_code(tracee, *site, *site + size) : 0;
    /* A new thread has just made a call. */
    if (!*site)
        *site = search_code(tracee, pc - size, pc);
    if (!*site)
        *site = search_mappings(tracee, '[');
    if (!*site)
        *site = search_mappings(tracee, '/');
    return *site;
}

/* The tracer has tried the calls under the filters that it shares with its tracees. */
static bool has_own_filter(const struct tracee *tracee)
{
    static struct task_status ours;
    struct task_status theirs;

    if (!ours.pid)
        task_status_read(TASK_SELF, &ours);
    task_status_read(tracee->tid, &theirs);
    return theirs.seccomp_mode && (theirs.seccomp_mode != ours.seccomp_mode ||
                                   theirs.seccomp_filters != ours.seccomp_filters);
}

static unsigned long scratch_of(const struct tracee *tracee)
{
    return (registers_sp(&tracee->detour.saved_registers) - RED_ZONE_BYTES - SCRATCH_BYTES) & ~15UL;
}

static struct timer_span span_of(uint64_t time)
{
    return (struct timer_span){(long)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
}

static struct system_call call_to_create(const struct tracees *tracees, struct tracee *tracee)
{
    long clock = tracees->settings.counts_system ? CLOCK_THREAD_TICKS : CLOCK_THREAD_USER_TICKS;
    unsigned long scratch = scratch_of(tracee);
    struct task_status status;

    task_status_read(tracee->tid, &status);
    struct timer_event event = {TIMER_MARK, tracee->process->signal, SIGEV_THREAD_ID,
                                status.inner_tid ? status.inner_tid : tracee->tid, NO_TIMER};
    tracee_write(tracee, scratch, &event, sizeof(event));
    return (struct system_call){
        SYS_timer_create,
        {(unsigned long)clock, scratch, scratch + offsetof(struct timer_event, timer)}};
}

static struct system_call call_to_start(const struct tracees *tracees, struct tracee *tracee)
{
    uint64_t period = tracees->settings.period;
    /* With a random first expiry, a thread that lives for less than a period gets its share. */
    uint64_t first = 1 + hash_mix(monotonic_ns(), (uint64_t)tracee->tid) % period;
    struct timer_span spans[] = {span_of(period), span_of(first)};

    tracee_write(tracee, scratch_of(tracee), spans, sizeof(spans));
    return (struct system_call){SYS_timer_settime,
                                {(unsigned long)tracee->timer, 0, scratch_of(tracee)}};
}

static void take_next_step(struct tracees *tracees, struct tracee *tracee)
{
    struct traced_process *process = tracee->process;
    struct tracee_registers registers = tracee->detour.saved_registers;
    struct system_call call = {SYS_timer_delete, {0}};

    if (tracees->is_leaving)
        detour_retire_timer(tracee);
    if (process->stale_timers.count) {
        tracee->detour.step = DETOUR_DELETE;
        call.arguments[0] =
            (unsigned long)process->stale_timers.items[--process->stale_timers.count];
    } else if (tracee->obstacle || tracees->is_leaving || tracee->timer_signal) {
        tracee->detour.step = DETOUR_RETURN;
        tracee_interrupt(tracee);
        return;
    } else if (tracee->timer == NO_TIMER) {
        tracee->detour.step = DETOUR_CREATE;
        call = call_to_create(tracees, tracee);
    } else {
        tracee->detour.step = DETOUR_START;
        call = call_to_start(tracees, tracee);
    }
    registers_prepare_call(&registers, process->call_site, &call);
    registers_write(tracee->tid, &registers);
    tracee->detour.is_in_call = false;
}

static enum timer_gap save_thread(struct tracee *tracee)
{
    struct detour *detour = &tracee->detour;
    int result = registers_read(tracee->tid, &detour->saved_registers);

    if (result == -ENOEXEC)
        return GAP_FOREIGN;
    if (has_own_filter(tracee))
        return GAP_SECCOMP;
    if (result || !find_call_site(tracee, registers_pc(&detour->saved_registers)) ||
        tracee_read(tracee, scratch_of(tracee), detour->saved_stack, SCRATCH_BYTES) <
            SCRATCH_BYTES ||
        !signal_mask_read(tracee, &detour->saved_mask) ||
        !signal_mask_write(tracee, detour->saved_mask | ~FAULTS))
        return GAP_NO_TIMER;
    return GAP_NONE;
}

void detour_begin(struct tracees *tracees, struct tracee *tracee)
{
    if (!detour_is_needed(tracees, tracee))
        return;
    tracee->obstacle = save_thread(tracee);
    if (tracee->obstacle)
        return;
    detour_retire_timer(tracee);
    take_next_step(tracees, tracee);
}

void detour_continue(struct tracees *tracees, struct tracee *tracee)
{
    struct detour *detour = &tracee->detour;
    struct tracee_registers registers;
    struct timer_event event;

    detour->is_in_call = !detour->is_in_call;
    if (detour->is_in_call || registers_read(tracee->tid, &registers))
        return;
    if (detour->step != DETOUR_DELETE && registers_result(&registers) != 0) {
        tracee->obstacle = GAP_NO_TIMER;
    } else if (detour->step == DETOUR_CREATE) {
        if (tracee_read(tracee, scratch_of(tracee), &event, sizeof(event)) == sizeof(event)) {
            tracee->timer = event.timer;
            detour->signal = event.signal;
        }
        tracee->obstacle = tracee->timer == NO_TIMER ? GAP_NO_TIMER : GAP_NONE;
    } else if (detour->step == DETOUR_START) {
        tracee->timer_signal = detour->signal;
    }
    take_next_step(tracees, tracee);
}

void detour_end(struct tracee *tracee)
{
    struct detour *detour = &tracee->detour;

    tracee_write(tracee, scratch_of(tracee), detour->saved_stack, SCRATCH_BYTES);
    registers_write(tracee->tid, &detour->saved_registers);
    signal_mask_write(tracee, detour->saved_mask);
    detour->step = DETOUR_NONE;
}

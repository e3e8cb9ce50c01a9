#include "profiler/source/waits/wait_poller.h"

#include <sys/uio.h>

#include "internal/clock.h"
#include "os/procfs.h"
#include "os/status.h"
#include "profiler/perf/counters.h"
#include "profiler/source/proc/proc_scan.h"

#define SNAPSHOT_TRIES 3
#define MOST_NAPS 400 /* for room in the queue, in one round */
#define LEAST_RUNNABLE_TIME (NS_PER_MS / 2)

struct polled_thread {
    int32_t pid;
    uint64_t tid;     /* the key by which they are sorted */
    bool is_left_out; /* a child from before we attached */
    bool is_examined; /* since `schedule` last changed */
    bool is_waiting;  /* a sample has opened a wait */
    bool was_refused;
    bool is_gone;
    struct thread_schedule schedule;
    uint64_t runnable_time; /* as far as it has been reported */
    uint64_t mapped_bytes;  /* when its process's mappings were reported */
};

struct wait_poller {
    struct wait_poller_options options;
    struct load_shedder *shedder;
    bool follows_children;
    bool is_paused;
    VEC(struct polled_thread) threads;
    struct threads found; /* in this round, to be added after it */
    uint64_t refusals;
    uint8_t stack[];
};

static struct polled_thread *find(struct wait_poller *poller, int32_t tid)
{
    size_t before = vec_count_up_to(&poller->threads, tid, (uint64_t)tid);

    return before && poller->threads.items[before - 1].tid == (uint64_t)tid
               ? &poller->threads.items[before - 1]
               : NULL;
}

int wait_poller_add(struct wait_poller *poller, struct thread thread)
{
    size_t before = vec_count_up_to(&poller->threads, tid, (uint64_t)thread.tid);

    if (find(poller, thread.tid))
        return 0;
    if (vec_reserve(&poller->threads, poller->threads.count + 1))
        return -ENOMEM;

    struct polled_thread *slot = &poller->threads.items[before];
    memmove(slot + 1, slot, (poller->threads.count++ - before) * sizeof(*slot));
    *slot = (struct polled_thread){.pid = thread.pid, .tid = (uint64_t)thread.tid};
    return 0;
}

static struct thread thread_of(const struct polled_thread *polled)
{
    return (struct thread){polled->pid, (int32_t)polled->tid};
}

static int note_found(struct wait_poller *poller, struct thread thread)
{
    return find(poller, thread.tid) ? 0 : vec_push(&poller->found.list, thread);
}

static int find_children(struct wait_poller *poller, struct thread parent)
{
    char text[4096], *at = text;
    int result = 0;

    procfs_text(text, sizeof(text), "/proc/%d/task/%d/children", parent.pid, parent.tid);
    /* A list that fills the buffer may end in half a number. */
    for (int32_t pid; (pid = (int32_t)strtol(at, &at, 10)) > 0 && at < text + sizeof(text) - 2;)
        result |= note_found(poller, (struct thread){pid, pid});
    return result;
}

static int find_threads(struct wait_poller *poller, int32_t pid)
{
    struct names tids;
    int result = procfs_list(&tids, "/proc/%d/task", pid) == -ENOMEM ? -ENOMEM : 0;

    vec_for_each(tid, &tids.list)
        result |= note_found(poller, (struct thread){pid, (int32_t)strtol(*tid, NULL, 10)});
    names_free(&tids);
    return result;
}

static int add_found(struct wait_poller *poller, bool are_left_out)
{
    vec_for_each(thread, &poller->found.list) {
        if (wait_poller_add(poller, *thread))
            return -ENOMEM;
        find(poller, thread->tid)->is_left_out = are_left_out;
    }
    poller->found.list.count = 0;
    return 0;
}

static int add_scope(struct wait_poller *poller, const struct scope *scope)
{
    struct names everyone = {0};
    struct task_status status;
    int result =
        scope->whole_cpus && !scope->cgroup_fd && procfs_list(&everyone, "/proc") == -ENOMEM
            ? -ENOMEM
            : 0;

    vec_for_each(name, &everyone.list)
        if (strtol(*name, NULL, 10) > 0)
            result |= find_threads(poller, (int32_t)strtol(*name, NULL, 10));
    names_free(&everyone);
    for (size_t i = 0; i < scope->pid_count; i++)
        result |= find_threads(poller, scope->pids[i]);
    for (size_t i = 0; i < scope->tid_count; i++)
        if (task_status_read(scope->tids[i], &status) == 0)
            result |= note_found(poller, (struct thread){status.pid, scope->tids[i]});
    result |= add_found(poller, false);
    if (poller->follows_children)
        vec_for_each(thread, &poller->threads)
            result |= find_children(poller, thread_of(thread));
    return result | add_found(poller, true);
}

struct wait_poller *wait_poller_new(const struct wait_poller_options *options,
                                    const struct target *target, struct load_shedder *shedder)
{
    const struct scope *scope = target_scope(target);
    struct wait_poller *poller = malloc(sizeof(*poller) + options->stack_bytes);

    if (!poller)
        return NULL;
    *poller = (struct wait_poller){
        .options = *options,
        .shedder = shedder,
        .follows_children = options->reports_ends && (!scope->tid_count || scope->tids_inherit),
        .is_paused = true,
    };
    if (add_scope(poller, scope) == 0)
        return poller;
    wait_poller_free(poller);
    return NULL;
}

void wait_poller_free(struct wait_poller *poller)
{
    if (!poller)
        return;
    vec_free(&poller->threads);
    vec_free(&poller->found.list);
    free(poller);
}

static struct record record_about(const struct wait_poller *poller,
                                  const struct polled_thread *thread, enum record_kind kind)
{
    return (struct record){.kind = kind,
                           .event = poller->options.event,
                           .time = monotonic_ns(),
                           .pid = thread->pid,
                           .tid = (int32_t)thread->tid,
                           .cpu = -1};
}

/* The kernel totals the time that a thread waits for a CPU, but does not say where it waited. */
static void end_wait(struct wait_poller *poller, struct polled_thread *thread)
{
    struct record record = record_about(poller, thread, RECORD_SWITCH);

    if (thread->schedule.runnable_time >= thread->runnable_time + LEAST_RUNNABLE_TIME) {
        record.context_switch.runnable_time =
            thread->schedule.runnable_time - thread->runnable_time;
        thread->runnable_time = thread->schedule.runnable_time;
    }
    if (poller->options.reports_ends && (thread->is_waiting || record.context_switch.runnable_time))
        load_shedder_pass(poller->shedder, &record);
    thread->is_waiting = thread->is_examined = false;
}

static int pass_scanned(void *shedder, const struct record *scanned, struct error *error)
{
    struct record record = *scanned;

    (void)error;
    record.time = monotonic_ns();
    load_shedder_pass(shedder, &record);
    return 0;
}

static void report_mappings(struct wait_poller *poller, struct polled_thread *thread,
                            const struct thread_stat *stat)
{
    struct polled_thread *first = find(poller, thread->pid);
    struct proc_scan scan = {.handle = pass_scanned, .context = poller->shedder};
    struct error ignored;

    first = first ? first : thread;
    if (!poller->options.reports_mappings || first->mapped_bytes == stat->mapped_bytes)
        return;
    first->mapped_bytes = stat->mapped_bytes;
    proc_scan_mappings(&scan, thread->pid, (int32_t)thread->tid, &ignored);
}

/* The bits of the stack pointer and, above it, the program counter, as in perf_regs.h. */
static uint64_t register_mask(enum arch arch)
{
    if (arch == ARCH_ARM)
        return 1 << 13 | 1 << 15;
    return arch == ARCH_AARCH64 ? UINT64_C(3) << 31 : 3 << 7;
}

static bool has_run_since(const struct polled_thread *thread, const struct thread_call *call)
{
    struct thread_schedule schedule;
    struct thread_call again;

    thread_schedule_read(thread_of(thread), &schedule);
    if (schedule.slices)
        return schedule.slices != thread->schedule.slices;
    return thread_call_read((int32_t)thread->tid, &again) || again.sp != call->sp ||
           again.pc != call->pc;
}

static size_t copy_stack(struct wait_poller *poller, int32_t tid, uint64_t sp)
{
    struct iovec here = {poller->stack, poller->options.stack_bytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
    struct iovec there = {(void *)(uintptr_t)sp, poller->options.stack_bytes};
    ssize_t size = sp == (uintptr_t)sp ? process_vm_readv(tid, &here, 1, &there, 1, 0) : 0;

    return size > 0 ? (size_t)size : 0;
}

/*
 * A stack that changed while it was being copied could show callers that never met. So the copy is
 * taken again, and in the end given up: the wait then has only its innermost function.
 */
static int take_snapshot(struct wait_poller *poller, struct polled_thread *thread,
                         struct thread_call *call, size_t *stack_size)
{
    int result = thread_call_read((int32_t)thread->tid, call);

    for (int tries = 1; result == 0; tries++) {
        struct thread_call later;

        *stack_size = copy_stack(poller, (int32_t)thread->tid, call->sp);
        if (!has_run_since(thread, call))
            break;
        *stack_size = 0;
        thread_schedule_read(thread_of(thread), &thread->schedule);
        if (tries == SNAPSHOT_TRIES || thread_call_read((int32_t)thread->tid, &later))
            break;
        *call = later;
    }
    return result;
}

/* What the hook reads belongs to the record of that time. If the thread has run, none has it. */
static void call_hook(const struct wait_poller *poller, const struct polled_thread *thread,
                      const struct thread_call *call, struct record *record)
{
    const struct stop_hook *hook = &poller->options.hook;

    if (hook->call && record->sample.stack_size &&
        hook->call(hook->context, record->pid, record->tid, record->time) &&
        has_run_since(thread, call))
        record->time++;
}

static void examine(struct wait_poller *poller, struct polled_thread *thread, bool has_run)
{
    struct thread_call call;
    struct thread_stat stat;
    size_t stack_size = 0;

    /* A brief stop under ptrace is most likely the timer sampler's own. */
    if (thread_stat_read(thread_of(thread), &stat) || stat.state == 'R' || stat.state == 'Z' ||
        (stat.state == 't' && has_run))
        return;

    int result = take_snapshot(poller, thread, &call, &stack_size);
    bool is_refused = result == -EPERM || result == -EACCES;
    if (result && !is_refused)
        return;
    poller->refusals += is_refused && !thread->was_refused;
    thread->was_refused |= is_refused;
    thread->is_examined = true;
    /* A kernel thread has no registers. Where waits are exact, they are counted without us. */
    if (!call.pc && !poller->options.reports_ends)
        return;
    report_mappings(poller, thread, &stat);

    struct record record = record_about(poller, thread, RECORD_SAMPLE);
    uint64_t registers[] = {call.sp, call.pc};
    record.cpu = stat.cpu;
    record.sample = (struct record_sample){
        .ip = call.pc,
        .registers = call.pc && poller->options.stack_bytes ? (const uint8_t *)registers : NULL,
        .register_mask = call.pc && poller->options.stack_bytes
                             ? register_mask(poller->options.register_arch)
                             : 0,
        .registers_are_32_bit = call.sp <= UINT32_MAX && call.pc <= UINT32_MAX,
        .stack = poller->stack,
        .stack_size = stack_size,
        .is_snapshot = true,
    };
    call_hook(poller, thread, &call, &record);
    load_shedder_pass(poller->shedder, &record);
    thread->is_waiting = true;
}

/* Returns 1 to keep the thread, 0 once it is gone, or -ENOMEM. */
static int poll_thread(struct wait_poller *poller, struct polled_thread *thread, int32_t *listed)
{
    struct thread_schedule before = thread->schedule;

    if (thread_schedule_read(thread_of(thread), &thread->schedule) &&
        !thread_state(thread_of(thread))) {
        end_wait(poller, thread);
        return 0;
    }
    if (thread->is_left_out)
        return 1;
    if (poller->is_paused)
        thread->runnable_time = thread->schedule.runnable_time;

    /* Without the scheduler's statistics, every round has to assume that it has run. */
    bool has_run = !before.slices || memcmp(&before, &thread->schedule, sizeof(before)) != 0;
    if (has_run)
        end_wait(poller, thread);
    if (!thread->is_examined)
        examine(poller, thread, has_run);
    if (!has_run || !poller->follows_children)
        return 1;
    if (*listed != thread->pid && find_threads(poller, thread->pid))
        return -ENOMEM;
    *listed = thread->pid;
    return find_children(poller, thread_of(thread)) ? -ENOMEM : 1;
}

int wait_poller_round(struct wait_poller *poller)
{
    int32_t listed = 0; /* the process whose threads were listed last */
    int result = 0, naps = 0;
    size_t kept = 0;

    vec_for_each(thread, &poller->threads) {
        /* A first round may find thousands of waits, and each has only this one chance. */
        while (poller->is_paused && naps < MOST_NAPS && !load_shedder_is_relaxed(poller->shedder)) {
            threads_nap();
            naps++;
        }

        int status = poll_thread(poller, thread, &listed);
        result = status < 0 ? status : result;
        thread->is_gone = status == 0;
    }
    vec_for_each(thread, &poller->threads)
        if (!thread->is_gone)
            poller->threads.items[kept++] = *thread;
    poller->threads.count = kept;
    poller->is_paused = false;
    load_shedder_announce_drops(poller->shedder);
    return result ? result : add_found(poller, false);
}

void wait_poller_pause(struct wait_poller *poller)
{
    vec_for_each(thread, &poller->threads)
        end_wait(poller, thread);
    poller->is_paused = true;
}

uint64_t wait_poller_refusals(const struct wait_poller *poller)
{
    return poller->refusals;
}

/*
 * A thread born after its creator's counters were opened inherits them; one born before does not;
 * and the kernel does not say which happened. So the first attempt stands only if no thread
 * appears meanwhile. The second one asks witnesses.
 *
 * With a query, a process that is forked meanwhile is one more thread that appears.
 *
 * A witness is a dummy event that writes a record when its thread is scheduled, and is inherited
 * like any counter. Each thread gets one before its counters and one after. A newcomer that has
 * run and was reported by the later one has inherited everything; by neither, nothing; by the
 * earlier one only, a part, and its ancestor is then closed and done again.
 */
#include "profiler/perf/attach.h"

#include "internal/clock.h"
#include "internal/map.h"
#include "notice/events.h"
#include "os/status.h"
#include "os/threads.h"
#include "profiler/perf/side_ring.h"

#define WITNESS_RING_BYTES (128 * 1024)
#define PATIENCE (10 * NS_PER_SECOND)
#define LONGEST_WAIT (500 * NS_PER_MS) /* for threads to get a turn on a CPU */

/* A thread that counters were opened on. */
struct root {
    struct thread thread;
    uint64_t run_time; /* just after the open */
    bool is_open;
    bool is_past_clone; /* any clone() that was under way at the open has finished */
    VEC(int) witnesses;
};

struct attach {
    const struct attacher *attacher;
    number_list pids;
    const struct process_query *query;
    VEC(struct root) roots;
    struct id_map root_of_thread;
    struct cpus cpus;
    VEC(struct side_ring) rings; /* one for each of `cpus`; none in the first attempt */
    struct id_map witness_of_id; /* twice the root's index, plus 1 for the later witness */
    struct id_map reported[2];   /* from a tid to its root, by the earlier and the later one */
    bool records_lost;
};

static struct root *open_root_in(const struct attach *attach, const struct id_map *map, int32_t tid)
{
    uint32_t index = id_map_get(map, (uint64_t)tid);

    return index < attach->roots.count && attach->roots.items[index].is_open
               ? &attach->roots.items[index]
               : NULL;
}

static void dismiss_witnesses(struct root *root)
{
    vec_for_each(fd, &root->witnesses)
        perf_syscalls->close(*fd);
    vec_free(&root->witnesses);
}

/* Every copy that was inherited from it goes too. */
static void close_root(struct attach *attach, struct root *root)
{
    if (root->is_open)
        attach->attacher->close(attach->attacher->context, root->thread.tid);
    dismiss_witnesses(root);
    root->is_open = false;
}

static void close_roots(struct attach *attach)
{
    vec_for_each(root, &attach->roots)
        close_root(attach, root);
}

static int open_witness(struct attach *attach, uint32_t index, bool later, struct error *error)
{
    struct root *root = &attach->roots.items[index];
    struct open_request request = {attr_dummy(), root->thread.tid, -1, -1};

    request.attr.inherit = request.attr.context_switch = request.attr.sample_id_all = 1;
    request.attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
    vec_for_each(ring, &attach->rings) {
        uint64_t id = 0;

        request.cpu = cpus_next(&attach->cpus, request.cpu);
        if (vec_reserve(&root->witnesses, root->witnesses.count + 1))
            return error_no_memory(error);
        int fd = open_request(&request);
        if (fd < 0)
            return diagnose_open(&request, fd, error);
        root->witnesses.items[root->witnesses.count++] = fd;

        int result = side_ring_connect(ring, fd, error);
        if (result)
            return result;
        perf_syscalls->control(fd, PERF_EVENT_IOC_ID, (uintptr_t)&id);
        if (id_map_put(&attach->witness_of_id, id, index * 2 + later))
            return error_no_memory(error);
    }
    return 0;
}

static void hear_witnesses(struct attach *attach)
{
    struct side_record record;

    vec_for_each(ring, &attach->rings) {
        attach->records_lost |= side_ring_is_full(ring);
        while (side_ring_next(ring, &record)) {
            cursor_u32(&record.body);
            uint32_t tid = cursor_u32(&record.body);
            uint32_t witness = id_map_get(&attach->witness_of_id, cursor_u64(&record.body));

            if (record.header.type == PERF_RECORD_LOST)
                attach->records_lost = true;
            else if (witness != NO_ID && attach->roots.items[witness / 2].is_open)
                attach->records_lost |=
                    id_map_put(&attach->reported[witness % 2], tid, witness / 2) != 0;
        }
    }
}

/* Running out of descriptors makes /proc unreadable too, and must not pass for an exit. */
static bool has_exited(struct thread thread)
{
    struct task_status status;
    int result = task_status_read(thread.tid, &status);

    return result == -ENOENT || result == -ESRCH || status.state == 'Z' || status.state == 'X';
}

/* A thread that has exited is no failure, whatever the kernel made of it as it went. */
static int open_root(struct attach *attach, struct thread thread, struct error *error)
{
    uint32_t index = (uint32_t)attach->roots.count;

    if (vec_push(&attach->roots, (struct root){.thread = thread}) ||
        id_map_put(&attach->root_of_thread, (uint64_t)thread.tid, index))
        return error_no_memory(error);

    struct root *root = &attach->roots.items[index];
    int result = open_witness(attach, index, false, error);
    if (!result)
        result = attach->attacher->open(attach->attacher->context, thread.tid, error);
    root->is_open = !result;
    if (!result)
        result = open_witness(attach, index, true, error);
    if (result)
        close_root(attach, root);
    root->run_time = thread_run_time(thread);
    hear_witnesses(attach);
    return result == -ESRCH || (result && has_exited(thread)) ? 0 : result;
}

/* A main thread that has exited stays listed, as a zombie, for as long as the others live. */
static bool is_covered(const struct attach *attach, struct thread thread)
{
    return open_root_in(attach, &attach->root_of_thread, thread.tid) ||
           open_root_in(attach, &attach->reported[1], thread.tid) ||
           (thread.tid == thread.pid && thread_state(thread) == 'Z');
}

static bool has_open_root(const struct attach *attach)
{
    vec_for_each(root, &attach->roots) {
        if (root->is_open)
            return true;
    }
    return false;
}

static void nap(struct attach *attach)
{
    threads_nap();
    hear_witnesses(attach);
}

/* Waits for a newcomer's first turn on a CPU. False if it exits first, or takes too long. */
static bool await_first_run(struct attach *attach, struct thread thread)
{
    uint64_t deadline = monotonic_ns() + LONGEST_WAIT;
    bool ran;

    while (!(ran = thread_has_run(thread)) && thread_state(thread) && monotonic_ns() < deadline)
        nap(attach);
    hear_witnesses(attach);
    return ran;
}

/*
 * clone() decides what a thread inherits well before it shows that thread in /proc. So a listing
 * is complete only once the clones that the roots were in have finished.
 */
static int list_after_clones(struct attach *attach, struct threads *threads, struct error *error)
{
    uint64_t deadline = monotonic_ns() + LONGEST_WAIT;
    struct passed_over ignored;

    vec_for_each(root, &attach->roots) {
        while (root->is_open && !root->is_past_clone && monotonic_ns() < deadline &&
               thread_may_be_in_clone(root->thread, root->run_time))
            nap(attach);
        root->is_past_clone = true;
    }
    if ((attach->query && process_query_run(attach->query, &attach->pids, &ignored)) ||
        threads_list(attach->pids.items, attach->pids.count, threads))
        return error_no_memory(error);
    return 0;
}

/* Sets *changed unless every thread turns out to be covered already. */
static int cover_newcomers(struct attach *attach, const struct threads *threads, bool *changed,
                           struct error *error)
{
    vec_for_each(thread, &threads->list) {
        hear_witnesses(attach);
        if (is_covered(attach, *thread))
            continue;
        bool ran = await_first_run(attach, *thread);
        if (is_covered(attach, *thread))
            continue;

        *changed = true;
        struct root *torn = open_root_in(attach, &attach->reported[0], thread->tid);
        if (torn)
            close_root(attach, torn);
        int result = ran ? open_root(attach, *thread, error) : 0;
        if (result)
            return result;
    }
    return 0;
}

static int open_rings(struct attach *attach, size_t size, struct error *error)
{
    struct open_request owner = {attr_dummy(), 0, -1, -1};
    struct side_ring ring;

    owner.attr.disabled = 1;
    cpus_for_each(cpu, &attach->cpus) {
        owner.cpu = cpu;
        int result = side_ring_open(&ring, &owner, size, NULL, error);
        if (result)
            return result;
        if (vec_push(&attach->rings, ring)) {
            side_ring_close(&ring);
            return error_no_memory(error);
        }
    }
    return 0;
}

static void close_rings(struct attach *attach)
{
    while (attach->rings.count)
        side_ring_close(&attach->rings.items[--attach->rings.count]);
}

static int attach_with_witnesses(struct attach *attach, struct threads *threads,
                                 struct error *error)
{
    uint64_t deadline = monotonic_ns() + PATIENCE;
    int result = -EPERM;

    cpus_online(&attach->cpus);
    for (size_t size = WITNESS_RING_BYTES; result == -EPERM && size >= page_size(); size /= 2) {
        close_rings(attach);
        result = open_rings(attach, size, error);
    }
    for (bool changed = true; !result && changed;) {
        if (monotonic_ns() > deadline)
            return error_set(error, EAGAIN,
                             "they come and go too fast; launch the program under pmcprof");
        changed = false;
        result = list_after_clones(attach, threads, error);
        if (!result)
            result = cover_newcomers(attach, threads, &changed, error);
        if (attach->records_lost) {
            close_roots(attach);
            attach->records_lost = false;
            changed = true;
        }
    }
    return result;
}

/* Never counts a thread twice. Sets *missed when one may have slipped through. */
static int attach_plainly(struct attach *attach, struct threads *threads, bool *missed,
                          struct error *error)
{
    int result = list_after_clones(attach, threads, error);

    vec_for_each(thread, &threads->list) {
        if (!result && !is_covered(attach, *thread))
            result = open_root(attach, *thread, error);
    }
    if (!result)
        result = list_after_clones(attach, threads, error);
    *missed = false;
    vec_for_each(thread, &threads->list)
        *missed |= !is_covered(attach, *thread);
    return result;
}

static int attach_exactly(struct attach *attach, struct threads *threads, struct notices *notices,
                          struct error *error)
{
    struct error cause;
    bool missed = false;
    int result = attach_plainly(attach, threads, &missed, error);

    if (result || !missed)
        return result;
    close_roots(attach);
    if (!attach_with_witnesses(attach, threads, &cause))
        return 0;

    close_roots(attach);
    close_rings(attach);
    result = attach_plainly(attach, threads, &missed, error);
    if (!result && missed &&
        notices_add(notices, NOTICE(notice_threads_missed_in_attach, .detail = cause.message)))
        return error_no_memory(error);
    return result;
}

int attach_processes(const struct attacher *attacher, const int32_t *pids, size_t count,
                     const struct process_query *query, struct notices *notices,
                     struct error *error)
{
    struct attach attach = {.attacher = attacher, .query = query};
    struct threads threads = {0};
    int result = 0;

    for (size_t i = 0; !result && i < count; i++)
        result = vec_push(&attach.pids, pids[i]) ? error_no_memory(error) : 0;
    if (!result)
        result = attach_exactly(&attach, &threads, notices, error);
    if (!result && !has_open_root(&attach))
        result = diagnose_open(&(struct open_request){.tid = pids[0]}, -ESRCH, error);
    vec_for_each(root, &attach.roots)
        dismiss_witnesses(root);
    close_rings(&attach);
    vec_free(&attach.rings);
    vec_free(&attach.roots);
    vec_free(&attach.pids);
    vec_free(&threads.list);
    id_map_free(&attach.root_of_thread);
    id_map_free(&attach.witness_of_id);
    id_map_free(&attach.reported[0]);
    id_map_free(&attach.reported[1]);
    return result;
}

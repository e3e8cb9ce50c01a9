#include "profiler/count/thread_exits.h"

#include <sys/wait.h>
#include <unistd.h>

#include "internal/map.h"
#include "notice/events.h"
#include "profiler/perf/side_ring.h"

#define RING_BYTES_PER_CPU ((size_t)384 * 1024) /* within what any user may lock */

struct thread_count {
    size_t counter;
    int32_t tid;
    struct reading reading;
};

/* A thread is named, or is born with its creator's name. */
struct naming {
    uint64_t time;
    int32_t tid;
    int32_t creator; /* or -1 */
    char name[THREAD_NAME_SIZE];
};

struct thread_exits {
    const struct counters *counters;
    /*
     * A ring takes one writer at a time. The kernel serialises the exits of one counter's copies,
     * so each counter has its own ring; names, which follow those rings, need one for each CPU.
     */
    VEC(struct side_ring) rings;
    VEC(struct thread_count) shares;
    VEC(struct naming) namings;
    struct id_map latest_naming;
    VEC(struct thread_change) changes;
    size_t changes_taken;
    bool has_gaps;
};

static const struct counters no_counters;

static bool child_leaves_share(const struct side_ring *ring)
{
    struct side_record record;
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return side_ring_next(ring, &record) && record.header.type == PERF_RECORD_READ;
}

/*
 * As for a command, the ring's owner is not inherited. If all events were, the kernel could swap
 * the parent's and the child's copies at a context switch, and the child would report nothing at
 * exit.
 */
bool thread_exits_are_reported(void)
{
    struct open_request request = {attr_dummy(), 0, -1, -1};
    struct side_ring ring;
    struct cpus online;
    struct error ignored;

    cpus_online(&online);
    request.cpu = cpus_next(&online, -1);
    if (side_ring_open(&ring, &request, page_size(), NULL, &ignored))
        return false;
    request.attr.inherit = request.attr.inherit_stat = 1;

    int fd = open_request(&request);
    bool is_reported =
        fd >= 0 && !side_ring_connect(&ring, fd, &ignored) && child_leaves_share(&ring);
    if (fd >= 0)
        perf_syscalls->close(fd);
    side_ring_close(&ring);
    return is_reported;
}

static int add_ring(struct thread_exits *exits, const struct open_request *owner, size_t size,
                    struct error *error)
{
    if (vec_reserve(&exits->rings, exits->rings.count + 1))
        return error_no_memory(error);

    int result = side_ring_open(&exits->rings.items[exits->rings.count], owner, size, NULL, error);
    exits->rings.count += !result;
    return result;
}

static int open_rings(struct thread_exits *exits, const struct scope *scope, size_t size,
                      struct error *error)
{
    struct open_request owner = {attr_dummy(), scope->tids[0], -1, -1};
    int result = 0;

    vec_for_each(counter, &exits->counters->list) {
        owner.cpu = counter->cpu;
        if (!result)
            result = add_ring(exits, &owner, size, error);
    }
    owner.attr.inherit = owner.attr.comm = owner.attr.task = owner.attr.sample_id_all = 1;
    owner.attr.sample_type = PERF_SAMPLE_TIME;
    cpus_for_each(cpu, &scope->cpus) {
        owner.cpu = cpu;
        if (!result)
            result = add_ring(exits, &owner, size, error);
    }
    for (size_t i = 0; !result && i < exits->counters->list.count; i++)
        result =
            side_ring_connect(&exits->rings.items[i], exits->counters->list.items[i].fd, error);
    return result;
}

static void close_rings(struct thread_exits *exits)
{
    while (exits->rings.count)
        side_ring_close(&exits->rings.items[--exits->rings.count]);
}

int thread_exits_open(const struct counters *counters, const struct scope *scope,
                      struct thread_exits **exits, struct error *error)
{
    struct thread_exits *opened = calloc(1, sizeof(*opened));
    size_t size = page_size();
    int result = -EPERM;

    if (!opened)
        return error_no_memory(error);
    opened->counters = counters ? counters : &no_counters;

    size_t rings_per_cpu = opened->counters->list.count / cpus_count(&scope->cpus) + 1;
    while (size * 2 * rings_per_cpu <= RING_BYTES_PER_CPU)
        size *= 2;
    for (; result == -EPERM && size >= page_size(); size /= 2) {
        close_rings(opened);
        result = open_rings(opened, scope, size, error);
    }
    if (result)
        thread_exits_free(opened);
    else
        *exits = opened;
    return result;
}

static int take_share(struct thread_exits *exits, size_t counter, struct cursor *body)
{
    struct thread_count share = {.counter = counter};

    cursor_u32(body);
    share.tid = (int32_t)cursor_u32(body);
    share.reading.value = cursor_u64(body);
    share.reading.enabled = cursor_u64(body);
    share.reading.running = cursor_u64(body);
    return vec_push(&exits->shares, share);
}

static int note_change(struct thread_exits *exits, int32_t tid, bool is_birth)
{
    return exits->counters == &no_counters
               ? vec_push(&exits->changes, (struct thread_change){tid, is_birth})
               : 0;
}

static int take_fork(struct thread_exits *exits, struct cursor *body)
{
    struct naming naming = {0};

    cursor_take(body, 2 * sizeof(uint32_t));
    naming.tid = (int32_t)cursor_u32(body);
    naming.creator = (int32_t)cursor_u32(body);
    naming.time = cursor_u64(body);
    return vec_push(&exits->namings, naming) ? -ENOMEM : note_change(exits, naming.tid, true);
}

static int take_exit(struct thread_exits *exits, struct cursor *body)
{
    cursor_take(body, 2 * sizeof(uint32_t));
    return note_change(exits, (int32_t)cursor_u32(body), false);
}

static int take_name(struct thread_exits *exits, struct cursor *body)
{
    struct naming naming = {.creator = -1};

    cursor_u32(body);
    naming.tid = (int32_t)cursor_u32(body);
    const char *name = cursor_string(body);
    snprintf(naming.name, sizeof(naming.name), "%s", name);
    cursor_take(body, 7 - strlen(name) % 8);
    naming.time = cursor_u64(body);
    return vec_push(&exits->namings, naming);
}

void thread_exits_collect(struct thread_exits *exits)
{
    struct side_record record;

    for (size_t i = 0; i < exits->rings.count; i++) {
        exits->has_gaps |= side_ring_is_full(&exits->rings.items[i]);
        while (side_ring_next(&exits->rings.items[i], &record)) {
            if (record.header.type == PERF_RECORD_READ && i < exits->counters->list.count)
                exits->has_gaps |= take_share(exits, i, &record.body) != 0;
            else if (record.header.type == PERF_RECORD_FORK)
                exits->has_gaps |= take_fork(exits, &record.body) != 0;
            else if (record.header.type == PERF_RECORD_COMM)
                exits->has_gaps |= take_name(exits, &record.body) != 0;
            else if (record.header.type == PERF_RECORD_EXIT)
                exits->has_gaps |= take_exit(exits, &record.body) != 0;
            else if (record.header.type == PERF_RECORD_LOST)
                exits->has_gaps = true;
        }
    }
}

bool thread_exits_next_change(struct thread_exits *exits, struct thread_change *change)
{
    if (exits->changes_taken == exits->changes.count) {
        exits->changes_taken = exits->changes.count = 0;
        return false;
    }
    *change = exits->changes.items[exits->changes_taken++];
    return true;
}

static int compare_namings(const void *a, const void *b)
{
    return COMPARE(((const struct naming *)a)->time, ((const struct naming *)b)->time);
}

const char *thread_exits_name(const struct thread_exits *exits, int32_t tid)
{
    uint32_t index = id_map_get(&exits->latest_naming, (uint64_t)tid);

    return index == NO_ID ? NULL : exits->namings.items[index].name;
}

static int settle_names(struct thread_exits *exits)
{
    vec_sort(&exits->namings, compare_namings);
    id_map_free(&exits->latest_naming);
    for (uint32_t i = 0; i < exits->namings.count; i++) {
        struct naming *naming = &exits->namings.items[i];
        const char *inherited = thread_exits_name(exits, naming->creator);

        if (inherited)
            memcpy(naming->name, inherited, sizeof(naming->name));
        if (id_map_put(&exits->latest_naming, (uint64_t)naming->tid, i))
            return -ENOMEM;
    }
    return 0;
}

int thread_exits_split(struct thread_exits *exits, struct counts *pieces, struct notices *notices)
{
    vec_for_each(share, &exits->shares) {
        struct count *whole = &pieces->rows.items[share->counter];
        struct count piece = *whole;

        piece.tid = share->tid;
        piece.reading = share->reading;
        reading_subtract(&whole->reading, &share->reading);
        if (vec_push(&pieces->rows, piece))
            return -ENOMEM;
    }
    if (exits->has_gaps && exits->counters->list.count &&
        notices_add(notices, NOTICE(notice_threads_exited_too_fast, .subject = NULL)))
        return -ENOMEM;
    return settle_names(exits);
}

void thread_exits_free(struct thread_exits *exits)
{
    if (!exits)
        return;
    close_rings(exits);
    vec_free(&exits->rings);
    vec_free(&exits->shares);
    vec_free(&exits->namings);
    vec_free(&exits->changes);
    id_map_free(&exits->latest_naming);
    free(exits);
}

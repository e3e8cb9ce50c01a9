#include "profiler/event/thread_exits.h"

#include "internal/map.h"
#include "profiler/event/side_ring.h"

#define RING_BYTES_PER_CPU ((size_t)384 * 1024) /* within what any user may lock */

struct share {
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
    VEC(struct share) shares;
    VEC(struct naming) namings;
    struct id_map latest_naming;
    bool has_gaps;
    bool saw_exit; /* of a thread other than the first */
};

static int add_ring(struct thread_exits *exits, const struct open_request *owner, size_t size,
                    struct error *error)
{
    if (vec_reserve(&exits->rings, exits->rings.count + 1))
        return error_no_memory(error);

    int result = side_ring_open(&exits->rings.items[exits->rings.count], owner, size, NULL, error);
    exits->rings.count += !result;
    return result;
}

static int open_rings(struct thread_exits *exits, const struct cpus *cpus, size_t size,
                      struct error *error)
{
    struct open_request owner = {attr_dummy(), exits->counters->list.items[0].tid, -1, -1};
    int result = 0;

    vec_for_each(counter, &exits->counters->list) {
        owner.cpu = counter->cpu;
        if (!result)
            result = add_ring(exits, &owner, size, error);
    }
    owner.attr.inherit = owner.attr.comm = owner.attr.task = owner.attr.sample_id_all = 1;
    owner.attr.sample_type = PERF_SAMPLE_TIME;
    cpus_for_each(cpu, cpus) {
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

int thread_exits_open(const struct counters *counters, const struct cpus *cpus,
                      struct thread_exits **exits, struct error *error)
{
    struct thread_exits *opened = calloc(1, sizeof(*opened));
    size_t size = page_size();
    int result = -EPERM;

    if (!opened)
        return error_no_memory(error);
    opened->counters = counters;
    while (size * 2 * (counters->list.count / cpus_count(cpus) + 1) <= RING_BYTES_PER_CPU)
        size *= 2;
    for (; result == -EPERM && size >= page_size(); size /= 2) {
        close_rings(opened);
        result = open_rings(opened, cpus, size, error);
    }
    if (result)
        thread_exits_free(opened);
    else
        *exits = opened;
    return result;
}

static int take_share(struct thread_exits *exits, size_t counter, struct cursor *body)
{
    struct share share = {.counter = counter};

    cursor_u32(body);
    share.tid = (int32_t)cursor_u32(body);
    share.reading.value = cursor_u64(body);
    share.reading.enabled = cursor_u64(body);
    share.reading.running = cursor_u64(body);
    return vec_push(&exits->shares, share);
}

static int take_fork(struct thread_exits *exits, struct cursor *body)
{
    struct naming naming = {0};

    cursor_take(body, 2 * sizeof(uint32_t));
    naming.tid = (int32_t)cursor_u32(body);
    naming.creator = (int32_t)cursor_u32(body);
    naming.time = cursor_u64(body);
    return vec_push(&exits->namings, naming);
}

static void take_exit(struct thread_exits *exits, struct cursor *body)
{
    cursor_take(body, 2 * sizeof(uint32_t));
    exits->saw_exit |= (int32_t)cursor_u32(body) != exits->counters->list.items[0].tid;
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
                take_exit(exits, &record.body);
            else if (record.header.type == PERF_RECORD_LOST)
                exits->has_gaps = true;
        }
    }
}

static int compare_namings(const void *a, const void *b)
{
    return COMPARE(((const struct naming *)a)->time, ((const struct naming *)b)->time);
}

static const char *latest_name(const struct thread_exits *exits, int32_t tid)
{
    uint32_t index = id_map_get(&exits->latest_naming, (uint64_t)tid);

    return index == NO_ID ? NULL : exits->namings.items[index].name;
}

/* Some kernels, 6.1 among them, accept inherit_stat and never write the record. */
static bool is_lumped(const struct thread_exits *exits)
{
    return exits->saw_exit && !exits->shares.count;
}

const char *thread_exits_name(const struct thread_exits *exits, int32_t tid)
{
    return is_lumped(exits) ? "(all threads)" : latest_name(exits, tid);
}

static int settle_names(struct thread_exits *exits)
{
    vec_sort(&exits->namings, compare_namings);
    id_map_free(&exits->latest_naming);
    for (uint32_t i = 0; i < exits->namings.count; i++) {
        struct naming *naming = &exits->namings.items[i];
        const char *inherited = latest_name(exits, naming->creator);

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
    if (is_lumped(exits) &&
        notices_add(
            notices,
            "this kernel does not report a thread's counts as it exits, so all threads "
            "share one row; attach with -p, or use 'pmcprof record' and 'report --by thread'"))
        return -ENOMEM;
    if (exits->has_gaps &&
        notices_add(notices, "threads exited too fast to list them all; the counts of the missing "
                             "ones are in the main thread's"))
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
    id_map_free(&exits->latest_naming);
    free(exits);
}

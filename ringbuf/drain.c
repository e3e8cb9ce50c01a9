#include "ringbuf/drain.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "internal/clock.h"
#include "internal/thread.h"
#include "ringbuf/load_shedding.h"
#include "ringbuf/merge.h"

/* Samples that are too few to reach a watermark are fetched this often. */
#define IDLE_MS 100
#define RELAXED_IDLE_MS 1000
/* After a pass that found tracking records, their rings may not wake us for this long. */
#define REST_MS 1
/* A ring whose descriptor hung up wakes nobody, and is looked at by the clock. */
#define HUNG_UP_MS 8
#define HELPED_MS 10
#define BUSY_MS 1

enum drain_phase {
    DRAIN_RUNNING,
    DRAIN_FINISHING,
    DRAIN_ABANDONED, /* nobody will read on */
};

struct drain {
    atomic_int phase;
    atomic_bool is_relaxed;
    atomic_bool was_helped;      /* by drain_catch_up, since the thread last looked */
    atomic_bool ended;           /* the last record is in the queue */
    atomic_bool consumer_sleeps; /* or is about to */
    int phase_fd, consumer_fd;   /* eventfds that wake the thread and the consumer */
    pthread_t thread;
    bool has_thread;
    /* Of whoever runs a pass. The lock also makes them one producer for the queue. */
    pthread_mutex_t pass_lock;
    struct merge merge;
    struct load_shedder shedder;
    /* The thread's. */
    int idle_ms;            /* its latest limit on a wait */
    int *ring_fds;          /* -1 once hung up */
    struct pollfd *watched; /* one for each ring, and last phase_fd */
    /* The consumer's. */
    bool holds_record;
};

/* Sleeps until the eventfd is signalled, and resets it. False after a timeout or a signal. */
static bool await_event(int fd, int timeout_ms)
{
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    eventfd_t count;

    return poll(&watched, 1, timeout_ms) > 0 && eventfd_read(fd, &count) == 0;
}

/*
 * Both sides exchange the flag, so one of them comes second and sees what the other did before:
 * either we see that the consumer sleeps, or it sees our records.
 */
static void wake_consumer(struct drain *drain)
{
    if (atomic_exchange(&drain->consumer_sleeps, false))
        eventfd_write(drain->consumer_fd, 1);
}

/* Once the counters are off the rings cannot overflow, so we wait for room instead of dropping. */
static void await_room_if_finishing(struct drain *drain)
{
    while (atomic_load_explicit(&drain->phase, memory_order_relaxed) == DRAIN_FINISHING &&
           !load_shedder_is_relaxed(&drain->shedder)) {
        wake_consumer(drain);
        await_event(drain->phase_fd, BUSY_MS);
    }
}

static void announce_any_gap(struct drain *drain)
{
    if (drain->merge.at_gap)
        drain->merge.at_gap = !load_shedder_announce_gap(&drain->shedder, monotonic_ns());
}

/* Goes on with a pass until `deadline`. Only with 0, for none, may it wait. False if cut short. */
static bool continue_pass(struct drain *drain, uint64_t deadline)
{
    struct merge *merge = &drain->merge;
    size_t bytes_unannounced = 0;
    bool has_news = drain->shedder.has_dropped;
    const struct record *record;

    for (; (record = merge_peek(merge)) && (!deadline || monotonic_ns() < deadline);
         merge_advance(merge)) {
        if (!deadline)
            await_room_if_finishing(drain);
        announce_any_gap(drain);
        load_shedder_pass(&drain->shedder, record);
        has_news = true;
        /* A long pass must not fill the queue under a sleeping consumer. */
        bytes_unannounced += sizeof(*record);
        if (record->kind == RECORD_SAMPLE)
            bytes_unannounced += record->sample.stack_size;
        if (bytes_unannounced > 4 * QUEUE_BLOCK_BYTES) {
            wake_consumer(drain);
            bytes_unannounced = 0;
        }
    }
    load_shedder_count_dropped(&drain->shedder, NO_ID, merge->undecodable);
    merge->undecodable = 0;
    if (!deadline)
        await_room_if_finishing(drain);
    announce_any_gap(drain);
    load_shedder_announce_drops(&drain->shedder);
    if (has_news)
        wake_consumer(drain);
    return !record;
}

static void run_pass(struct drain *drain)
{
    if (merge_peek(&drain->merge))
        continue_pass(drain, 0);
    merge_begin_pass(&drain->merge);
    continue_pass(drain, 0);
}

static bool is_filling_fast(const struct merge_lane *lane)
{
    return lane->backlog > lane->ring.size / 8;
}

/* Tracking rings wake us for every record. In a storm, they are read in batches instead. */
static bool should_rest_tracking(const struct merge *merge)
{
    bool was_active = false;

    for (size_t i = 0; i < merge->lane_count; i++) {
        const struct merge_lane *lane = &merge->lanes[i];

        if (lane->carries_samples)
            continue;
        if (is_filling_fast(lane))
            return false;
        was_active |= lane->backlog != 0;
    }
    return was_active;
}

/*
 * Tracking records may mean a new program or thread. If its stack has to be read from the process,
 * its samples are truncated until the first has been seen, so the waits start short and then grow.
 */
static int next_idle_ms(struct drain *drain, bool resting)
{
    int longer_ms = drain->idle_ms + drain->idle_ms / 4 + 1;

    drain->idle_ms = resting ? REST_MS : longer_ms < IDLE_MS ? longer_ms : IDLE_MS;
    return !resting && atomic_load(&drain->is_relaxed) ? RELAXED_IDLE_MS : drain->idle_ms;
}

/* Fills `watched`, and returns how long to wait for it. */
static int plan_wait(struct drain *drain)
{
    size_t count = drain->merge.lane_count;
    bool resting = should_rest_tracking(&drain->merge);
    int timeout_ms = next_idle_ms(drain, resting);

    for (size_t i = 0; i < count; i++) {
        const struct merge_lane *lane = &drain->merge.lanes[i];
        int interval_ms = is_filling_fast(lane) ? BUSY_MS : HUNG_UP_MS;

        drain->watched[i].fd = resting && !lane->carries_samples ? -1 : drain->ring_fds[i];
        if (drain->ring_fds[i] < 0 && interval_ms < timeout_ms)
            timeout_ms = interval_ms;
    }
    return timeout_ms;
}

static void await_records(struct drain *drain, int timeout_ms)
{
    size_t count = drain->merge.lane_count;

    if (poll(drain->watched, count + 1, timeout_ms) < 0) {
        await_event(drain->phase_fd, BUSY_MS);
        return;
    }
    if (drain->watched[count].revents)
        await_event(drain->phase_fd, 0);
    /* A hang-up is permanent: polling such a descriptor again would spin. */
    for (size_t i = 0; i < count; i++)
        if (drain->watched[i].revents & (POLLHUP | POLLERR | POLLNVAL))
            drain->ring_fds[i] = -1;
}

static void *run_thread(void *argument)
{
    struct drain *drain = argument;

    for (;;) {
        /* Read before the pass, which then covers all that was written before drain_finish. */
        bool is_last = atomic_load(&drain->phase) != DRAIN_RUNNING;

        /* On a CPU that is crowded enough to need help, this thread would stall with the lock. */
        if (!is_last && atomic_exchange(&drain->was_helped, false)) {
            await_event(drain->phase_fd, HELPED_MS);
            continue;
        }
        pthread_mutex_lock(&drain->pass_lock);
        run_pass(drain);

        int timeout_ms = plan_wait(drain);
        pthread_mutex_unlock(&drain->pass_lock);
        if (is_last)
            break;
        if (atomic_load(&drain->phase) == DRAIN_RUNNING)
            await_records(drain, timeout_ms);
    }
    atomic_store(&drain->ended, true);
    wake_consumer(drain);
    return NULL;
}

bool drain_catch_up(struct drain *drain, uint64_t deadline)
{
    bool has_more = false;

    atomic_store(&drain->was_helped, true);
    if (pthread_mutex_trylock(&drain->pass_lock))
        return false;
    if (atomic_load(&drain->phase) == DRAIN_RUNNING) {
        if (!merge_peek(&drain->merge))
            merge_begin_pass(&drain->merge);
        has_more = !continue_pass(drain, deadline);
    }
    pthread_mutex_unlock(&drain->pass_lock);
    return has_more;
}

enum source_status drain_next(struct drain *drain, struct record *record, int timeout_ms)
{
    struct queue *queue = drain->shedder.queue;
    const struct record *queued;

    if (drain->holds_record)
        queue_pop(queue);
    drain->holds_record = false;
    while (!(queued = queue_peek(queue))) {
        (void)atomic_exchange(&drain->consumer_sleeps, true);

        bool ended = atomic_load(&drain->ended);
        if (queue_peek(queue))
            continue;
        if (ended)
            return SOURCE_END;
        if (!await_event(drain->consumer_fd, timeout_ms))
            return SOURCE_IDLE;
    }
    *record = *queued;
    drain->holds_record = true;
    return SOURCE_RECORD;
}

static int allocate(struct drain *drain, const struct drain_ring *rings, size_t count,
                    const struct record_decoder *decoder, size_t queue_bytes)
{
    drain->ring_fds = calloc(count + 1, sizeof(*drain->ring_fds));
    drain->watched = calloc(count + 1, sizeof(*drain->watched));
    if (!drain->ring_fds || !drain->watched || merge_init(&drain->merge, count, decoder) ||
        load_shedder_init(&drain->shedder, queue_bytes, record_decoder_event_count(decoder)))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        if (merge_attach(&drain->merge.lanes[i], rings[i].base, rings[i].data_size))
            return -ENOMEM;
        drain->ring_fds[i] = rings[i].fd;
        drain->watched[i].events = POLLIN;
    }
    drain->phase_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (drain->phase_fd >= 0)
        drain->consumer_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (drain->consumer_fd < 0)
        return error_code(errno);
    drain->watched[count] = (struct pollfd){.fd = drain->phase_fd, .events = POLLIN};
    return 0;
}

int drain_start(const struct drain_ring *rings, size_t ring_count,
                const struct record_decoder *decoder, size_t queue_bytes, struct drain **drain,
                struct error *error)
{
    struct drain *made = calloc(1, sizeof(*made));

    if (!made)
        return error_no_memory(error);
    made->phase_fd = made->consumer_fd = -1;
    pthread_mutex_init(&made->pass_lock, NULL);

    int result = allocate(made, rings, ring_count, decoder, queue_bytes);
    if (!result)
        result = thread_start(&made->thread, run_thread, made);
    made->has_thread = !result;
    if (result) {
        drain_free(made);
        return error_set(error, -result,
                         "cannot start the thread that reads the samples: %s; "
                         "check the limits on memory, processes and open files (ulimit -a)",
                         strerror(-result));
    }
    *drain = made;
    return 0;
}

int drain_ready_fd(const struct drain *drain)
{
    return drain->consumer_fd;
}

void drain_relax(struct drain *drain, bool is_relaxed)
{
    if (atomic_exchange(&drain->is_relaxed, is_relaxed) && !is_relaxed)
        eventfd_write(drain->phase_fd, 1);
}

static void enter_phase(struct drain *drain, enum drain_phase phase)
{
    atomic_store(&drain->phase, phase);
    eventfd_write(drain->phase_fd, 1);
}

void drain_finish(struct drain *drain)
{
    enter_phase(drain, DRAIN_FINISHING);
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    if (drain->has_thread) {
        enter_phase(drain, DRAIN_ABANDONED);
        pthread_join(drain->thread, NULL);
    }
    if (drain->phase_fd >= 0)
        close(drain->phase_fd);
    if (drain->consumer_fd >= 0)
        close(drain->consumer_fd);
    pthread_mutex_destroy(&drain->pass_lock);
    merge_destroy(&drain->merge);
    load_shedder_destroy(&drain->shedder);
    free(drain->ring_fds);
    free(drain->watched);
    free(drain);
}

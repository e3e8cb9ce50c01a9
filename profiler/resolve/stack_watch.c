#include "profiler/resolve/stack_watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/uio.h>

#include "internal/clock.h"
#include "internal/thread.h"
#include "os/maps.h"
#include "os/procfs.h"

#define MAX_READING_BYTES (8 << 20)
#define MAX_HELD_BYTES (32 << 20)
#define TOP_MARGIN_BYTES 256

/* The reader pauses long enough to use 3% of a CPU, and to keep 64 MB a second, at most. */
#define SHORTEST_PAUSE (2 * NS_PER_MS)
#define PAUSE_PER_CPU_NS 32
#define PAUSE_PER_KEPT_BYTE 16

/* A reading further than this from a sample says too little about it. */
#define MAX_DISTANCE (300 * NS_PER_MS)
#define PRUNING_INTERVAL (20 * NS_PER_MS)
#define NARROWING_INTERVAL NS_PER_SECOND
#define WATCHED_FOR (10 * NS_PER_SECOND) /* after a thread's last deep sample */

/* Successive readings of a stack that has not changed share one of these. It is never rewritten. */
struct stack_bytes {
    uint64_t start;
    size_t size, users;
    uint8_t bytes[];
};

struct timed_reading {
    uint64_t began, ended;
    struct stack_bytes *contents;
};

struct stack_watch {
    int32_t tid;
    bool is_refused;
    uint64_t mapping_start, mapping_end;
    uint64_t start, end; /* what to read */
    uint64_t start_set_at, until;
    VEC(struct timed_reading) readings; /* oldest first */
};

void stack_watcher_init(struct stack_watcher *watcher)
{
    *watcher =
        (struct stack_watcher){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
}

static void drop_oldest(struct stack_watcher *watcher, struct stack_watch *watch, size_t count)
{
    struct timed_reading *readings = watch->readings.items;

    for (size_t i = 0; i < count; i++) {
        if (--readings[i].contents->users)
            continue;
        watcher->bytes_held -= readings[i].contents->size;
        free(readings[i].contents);
    }
    watch->readings.count -= count;
    if (count)
        memmove(readings, readings + count, watch->readings.count * sizeof(*readings));
}

/* Adds a reading if it can, and returns how many more bytes are held for it. */
static size_t read_stack(struct stack_watcher *watcher, struct stack_watch *watch)
{
    size_t count = watch->readings.count;
    size_t wanted = (size_t)(watch->end - watch->start);

    if (watch->is_refused || watcher->bytes_held + wanted > MAX_HELD_BYTES ||
        watch->start != (uintptr_t)watch->start || vec_reserve(&watch->readings, count + 1))
        return 0;

    struct stack_bytes *contents = malloc(sizeof(*contents) + wanted);
    if (!contents)
        return 0;

    struct iovec here = {contents->bytes, wanted};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
    struct iovec there = {(void *)(uintptr_t)watch->start, wanted};
    uint64_t began = monotonic_ns();
    ssize_t size = process_vm_readv(watch->tid, &here, 1, &there, 1, 0);
    uint64_t ended = monotonic_ns();

    if (size <= 0) {
        /* Security modules log each refusal, so one is enough. */
        watch->is_refused = size < 0 && errno != EFAULT && errno != ENOMEM;
        free(contents);
        return 0;
    }

    struct stack_bytes *last = count ? watch->readings.items[count - 1].contents : NULL;
    if (last && last->start == watch->start && last->size == (size_t)size &&
        !memcmp(last->bytes, contents->bytes, last->size)) {
        free(contents);
        contents = last;
        size = 0;
    } else {
        *contents = (struct stack_bytes){.start = watch->start, .size = (size_t)size};
    }
    contents->users++;
    watch->readings.items[watch->readings.count++] = (struct timed_reading){began, ended, contents};
    watcher->bytes_held += (size_t)size;
    return (size_t)size;
}

static void *keep_reading(void *argument)
{
    struct stack_watcher *watcher = argument;
    uint64_t cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    pthread_mutex_lock(&watcher->lock);
    while (!watcher->must_stop) {
        uint64_t now = monotonic_ns(), kept = 0, cpu_time_before = cpu_time;
        bool is_needed = false;

        vec_for_each(watch, &watcher->watches) {
            if (now < (*watch)->until && !(*watch)->is_refused) {
                kept += read_stack(watcher, *watch);
                is_needed = true;
            }
        }
        cpu_time = clock_ns(CLOCK_THREAD_CPUTIME_ID);

        uint64_t pause = (cpu_time - cpu_time_before) * PAUSE_PER_CPU_NS;
        if (pause < kept * PAUSE_PER_KEPT_BYTE)
            pause = kept * PAUSE_PER_KEPT_BYTE;

        uint64_t next = monotonic_ns() + (pause > SHORTEST_PAUSE ? pause : SHORTEST_PAUSE);
        struct timespec deadline = {(time_t)(next / NS_PER_SECOND), (long)(next % NS_PER_SECOND)};
        if (is_needed)
            pthread_cond_clockwait(&watcher->wake, &watcher->lock, CLOCK_MONOTONIC, &deadline);
        else
            pthread_cond_wait(&watcher->wake, &watcher->lock);
    }
    pthread_mutex_unlock(&watcher->lock);
    return NULL;
}

void stack_watcher_free(struct stack_watcher *watcher)
{
    pthread_mutex_lock(&watcher->lock);
    watcher->must_stop = true;
    pthread_cond_signal(&watcher->wake);
    pthread_mutex_unlock(&watcher->lock);
    if (watcher->has_reader)
        pthread_join(watcher->reader, NULL);
    vec_free(&watcher->watches);
}

/* The number of readings that were complete by `time`. */
static size_t count_before(const struct stack_watch *watch, uint64_t time)
{
    size_t count = 0;

    while (count < watch->readings.count && watch->readings.items[count].ended <= time)
        count++;
    return count;
}

void stack_watcher_advance(struct stack_watcher *watcher, uint64_t time)
{
    if (!watcher->has_reader || time < watcher->next_pruning)
        return;
    watcher->next_pruning = time + PRUNING_INTERVAL;
    pthread_mutex_lock(&watcher->lock);
    vec_for_each(slot, &watcher->watches) {
        struct stack_watch *watch = *slot;
        size_t count = count_before(watch, time);

        if (count && watch->readings.items[count - 1].ended + MAX_DISTANCE > time)
            count--;
        drop_oldest(watcher, watch, count);
    }
    pthread_mutex_unlock(&watcher->lock);
}

/* Reading past the stack's own mapping would fault in pages of whatever lies above it. */
static bool find_mapping(struct stack_watch *watch, uint64_t address)
{
    char *line = NULL;
    size_t capacity = 0;
    struct maps_line mapping = {0};
    FILE *maps = procfs_open("/proc/%" PRId32 "/maps", watch->tid);

    watch->is_refused = !maps;
    while (maps && mapping.end <= address && getline(&line, &capacity, maps) > 0)
        maps_parse(line, &mapping);
    free(line);
    if (maps)
        fclose(maps);
    watch->mapping_start = mapping.start;
    watch->mapping_end = mapping.end;
    return mapping.start <= address && address < mapping.end;
}

/* Makes later readings cover this sample, and those a little deeper. False if they cannot. */
static bool aim(struct stack_watch *watch, const struct record *record, uint64_t needed)
{
    /* The innermost frames change all the time, which would keep readings from sharing bytes. */
    uint64_t start = needed - record->sample.stack_size / 2;

    if (watch->is_refused || ((needed < watch->mapping_start || needed >= watch->mapping_end) &&
                              !find_mapping(watch, needed)))
        return false;
    if (start < watch->mapping_start || start > needed)
        start = watch->mapping_start;

    bool is_other_stack = needed >= watch->end || watch->end > watch->mapping_end ||
                          watch->end - start > MAX_READING_BYTES;
    if (is_other_stack)
        watch->end = watch->mapping_end - start > MAX_READING_BYTES ? start + MAX_READING_BYTES
                                                                    : watch->mapping_end;
    if (is_other_stack || start < watch->start ||
        record->time > watch->start_set_at + NARROWING_INTERVAL) {
        watch->start = start;
        watch->start_set_at = record->time;
    }
    return true;
}

static struct stack_watch *add_watch(struct stack_watcher *watcher, int32_t tid)
{
    struct stack_watch *watch = calloc(1, sizeof(*watch));

    if (!watcher->has_reader)
        watcher->has_reader = !thread_start(&watcher->reader, keep_reading, watcher);
    if (!watch || !watcher->has_reader || vec_push(&watcher->watches, watch)) {
        free(watch);
        return NULL;
    }
    watch->tid = tid;
    return watch;
}

static bool covers(const struct stack_bytes *contents, uint64_t address)
{
    return address - contents->start < contents->size;
}

static struct stack_reading reading_of(const struct stack_bytes *contents, uint64_t time)
{
    return (struct stack_reading){time, contents->start, contents->bytes, contents->size};
}

static void find_readings(struct stack_watcher *watcher, struct stack_watch *watch, uint64_t time,
                          uint64_t needed, struct stack_reading *before,
                          struct stack_reading *after)
{
    size_t at = count_before(watch, time);

    if (at && watch->readings.items[at - 1].began + MAX_DISTANCE > time)
        *before =
            reading_of(watch->readings.items[at - 1].contents, watch->readings.items[at - 1].began);
    while (at < watch->readings.count && (watch->readings.items[at].began < time ||
                                          !covers(watch->readings.items[at].contents, needed)))
        at++;

    /* The reader has yet to come to this part of the stack. */
    uint64_t now = at == watch->readings.count ? monotonic_ns() : 0;
    if (now > watcher->next_extra_reading && now < time + MAX_DISTANCE)
        watcher->next_extra_reading = now + read_stack(watcher, watch);
    if (at < watch->readings.count && watch->readings.items[at].ended < time + MAX_DISTANCE)
        *after = reading_of(watch->readings.items[at].contents, watch->readings.items[at].ended);
}

void stack_watch_find(struct stack_watcher *watcher, struct stack_watch **watch,
                      const struct record *record, uint64_t needed, struct stack_reading *before,
                      struct stack_reading *after)
{
    pthread_mutex_lock(&watcher->lock);
    if (!*watch)
        *watch = add_watch(watcher, record->tid);
    if (*watch) {
        uint64_t now = monotonic_ns();

        if (aim(*watch, record, needed)) {
            if (now >= (*watch)->until)
                pthread_cond_signal(&watcher->wake);
            (*watch)->until = now + WATCHED_FOR;
        }
        /* A thread that has ended since can still have readings. */
        find_readings(watcher, *watch, record->time, needed, before, after);
    }
    pthread_mutex_unlock(&watcher->lock);
}

void stack_watch_limit(struct stack_watcher *watcher, struct stack_watch *watch,
                       uint64_t outermost_sp)
{
    /* Only this thread writes the bounds, so it may read them without the lock. */
    if (!watch || outermost_sp <= watch->start || outermost_sp + TOP_MARGIN_BYTES >= watch->end)
        return;
    pthread_mutex_lock(&watcher->lock);
    watch->end = outermost_sp + TOP_MARGIN_BYTES;
    pthread_mutex_unlock(&watcher->lock);
}

void stack_watch_end(struct stack_watcher *watcher, struct stack_watch **watch)
{
    if (!*watch)
        return;
    pthread_mutex_lock(&watcher->lock);
    vec_for_each(slot, &watcher->watches)
        if (*slot == *watch)
            *slot = watcher->watches.items[--watcher->watches.count];
    drop_oldest(watcher, *watch, (*watch)->readings.count);
    pthread_mutex_unlock(&watcher->lock);
    vec_free(&(*watch)->readings);
    free(*watch);
    *watch = NULL;
}

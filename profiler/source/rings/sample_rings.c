#include "profiler/source/rings/sample_rings.h"

#include <time.h>

#include "internal/terms.h"
#include "notice/events.h"
#include "notice/sampling.h"
#include "os/kernel.h"

#define KB ((size_t)1024)
#define MB (1024 * KB)

#define RING_MIN (512 * KB)
#define RING_MAX (32 * MB)
#define ALL_RINGS_MAX (256 * MB)
#define TRACKING_RING_MAX (256 * KB)
#define WATERMARK_MIN (256 * KB)
#define MEMORY_SHARE 32 /* rings take this fraction of the machine's memory at most */

#define SAMPLE_BYTES_WITHOUT_STACK 512
#define STACK_COPY_USUAL (32 * KB)
#define STACK_COPY_MIN (8 * KB)
/* Frame pointers skip the caller of a function that has no frame. */
#define STACK_COPY_FOR_LEAF 128

/* The auxiliary vector alone, which lies above every main thread's stack, is larger. */
#define STACK_COPY_SAFE 128
/* On AArch64, the stack of a 32-bit process ends this far below the top of its memory. */
#define STACK_COPY_SAFE_AARCH64 (60 * KB)

/* How long the reader may be kept off the CPU before samples are lost. */
#define SLACK_WANTED_MS 125
#define SLACK_FOR_LARGEST_COPY_MS 60
#define SLACK_WORTH_A_NOTICE_MS 25
#define SLACK_LEAST_MS 15

static uint64_t bytes_for(uint64_t rate, uint64_t record_size, unsigned milliseconds)
{
    return (rate < 1000 ? 1000 : rate) * record_size * milliseconds / 1000;
}

static uint64_t memory_budget(void)
{
    char text[32];

    procfs_field(text, sizeof(text), "MemTotal", "/proc/meminfo");
    uint64_t share = strtoull(text, NULL, 10) * KB / MEMORY_SHARE;
    return share && share < ALL_RINGS_MAX ? share : ALL_RINGS_MAX;
}

static size_t wanted_size(const struct sampler_options *options, unsigned cpu_count, uint64_t rate)
{
    uint64_t record_size = SAMPLE_BYTES_WITHOUT_STACK;
    size_t size = page_size();

    if (options->ring_pages) {
        while (size / page_size() < options->ring_pages && size < 1024 * MB)
            size *= 2;
        return size;
    }
    if (options->call_graph == CALL_GRAPH_DWARF)
        record_size += options->stack_bytes ? options->stack_bytes : STACK_COPY_MAX;

    uint64_t budget = memory_budget() / cpu_count;
    while (size < RING_MIN || (size < bytes_for(rate, record_size, SLACK_WANTED_MS) &&
                               size < RING_MAX && size * 2 <= budget))
        size *= 2;
    return size;
}

/* A record takes its whole request in the ring, however short the stack is. */
static uint32_t affordable_copy(const struct sampler_options *options, size_t ring, uint64_t rate)
{
    size_t copy = 2 * STACK_COPY_USUAL;

    if (options->call_graph != CALL_GRAPH_DWARF)
        return options->call_graph == CALL_GRAPH_FP ? STACK_COPY_FOR_LEAF : 0;
    if (bytes_for(rate, copy, SLACK_FOR_LARGEST_COPY_MS) > ring)
        copy = STACK_COPY_USUAL;
    while (copy > STACK_COPY_MIN && bytes_for(rate, copy, SLACK_LEAST_MS) > ring)
        copy /= 2;
    if (options->stack_bytes)
        copy = ((size_t)options->stack_bytes + 7) / 8 * 8;
    if (copy > ring / 4)
        copy = ring / 4;
    return copy > STACK_COPY_MAX ? STACK_COPY_MAX : (uint32_t)copy;
}

static int add_ring(struct sample_rings *rings, int cpu, size_t size, size_t watermark,
                    int *map_failure, struct error *error)
{
    struct open_request owner = {attr_dummy(), 0, cpu, -1};
    struct side_ring ring;

    owner.attr.disabled = owner.attr.use_clockid = owner.attr.watermark = 1;
    owner.attr.clockid = CLOCK_MONOTONIC;
    owner.attr.wakeup_watermark = (uint32_t)watermark;
    if (vec_reserve(&rings->list, rings->list.count + 1))
        return error_no_memory(error);

    int result = side_ring_open(&ring, &owner, size, map_failure, error);
    if (!result)
        rings->list.items[rings->list.count++] = ring;
    return result;
}

static size_t at_most(size_t size, size_t limit)
{
    return size < limit ? size : limit;
}

/*
 * Each wake-up costs the target an interrupt, so the largest rings, which fill fastest, wait for
 * more. Waiting longer would delay the first reading of a deep stack. A wake-up empties every ring
 * at once, and the reader must have room for them all.
 */
static size_t watermark_of(size_t size, size_t burst_share)
{
    size_t wanted = size >= RING_MAX ? RING_MAX / 8 : at_most(size / 4, 1 * MB);

    return at_most(wanted, burst_share > WATERMARK_MIN ? burst_share : WATERMARK_MIN);
}

static int map_all(struct sample_rings *rings, const struct cpus *cpus, size_t size,
                   size_t tracking_size, size_t burst_bytes, int *map_failure, struct error *error)
{
    size_t watermark = watermark_of(size, burst_bytes / cpus_count(cpus));

    cpus_for_each(cpu, cpus) {
        int result = add_ring(rings, cpu, size, watermark, map_failure, error);

        if (!result)
            result = add_ring(rings, cpu, tracking_size, 1, map_failure, error);
        if (result) {
            sample_rings_close(rings);
            return result;
        }
    }
    return 0;
}

/*
 * The kernel cuts a copy short at the top of user memory, without rounding its size. A 32-bit stack
 * pointer need not be a multiple of 8, and the kernel then warns of its own misaligned record.
 * Where a stack lies is chosen at each exec, so only a copy that can never reach the top avoids
 * this.
 */
bool sample_rings_may_warn(void)
{
    return ARCH_HOST == ARCH_ARM || ARCH_HOST == ARCH_X86_32;
}

static int avoid_panic(struct sample_rings *rings, struct notices *notices)
{
    const char *setting = kernel_panics_on_warning();

    if (setting && ARCH_HOST == ARCH_AARCH64)
        rings->stack_bytes = (uint32_t)at_most(rings->stack_bytes, STACK_COPY_SAFE_AARCH64);
    if (!setting || !sample_rings_may_warn() || rings->stack_bytes <= STACK_COPY_SAFE)
        return 0;
    rings->stack_bytes = STACK_COPY_SAFE;
    return notices_add(notices, NOTICE(notice_stack_copy_unsafe, .subject = setting,
                                       .figures = {STACK_COPY_SAFE}));
}

/* Returns 0 or -ENOMEM. A default ring that is smaller, but costs nothing, is no fallback. */
static int announce(const struct sample_rings *rings, const struct sampler_options *options,
                    size_t size, size_t wanted, uint64_t rate, int map_failure,
                    struct notices *notices)
{
    size_t least_copy =
        at_most(options->stack_bytes ? options->stack_bytes : STACK_COPY_USUAL, STACK_COPY_MAX);
    bool copy_is_cut = options->call_graph == CALL_GRAPH_DWARF &&
                       (rings->stack_bytes < least_copy ||
                        rings->stack_bytes < affordable_copy(options, wanted, rate));
    uint64_t slack = 1000 * (uint64_t)size /
                     bytes_for(rate, SAMPLE_BYTES_WITHOUT_STACK + rings->stack_bytes, 1000);
    bool is_short = size < wanted && slack < SLACK_WORTH_A_NOTICE_MS;
    struct error cause;

    if (size < wanted && (options->ring_pages || copy_is_cut || is_short || size < RING_MIN)) {
        diagnose_map(map_failure, wanted + TRACKING_RING_MAX, &cause);
        if (notices_add(notices, NOTICE(notice_smaller_ring, .detail = cause.message,
                                        .figures = {size / KB, wanted / KB})))
            return -ENOMEM;
    }
    if (copy_is_cut && notices_add(notices, NOTICE(notice_smaller_stack_copy,
                                                   .figures = {rings->stack_bytes, size / KB})))
        return -ENOMEM;
    return is_short ? notices_add(notices, NOTICE(notice_short_ring, .figures = {slack})) : 0;
}

int sample_rings_open(struct sample_rings *rings, const struct sampler_options *options,
                      const struct cpus *cpus, uint64_t rate, struct notices *notices,
                      struct error *error)
{
    size_t wanted = wanted_size(options, cpus_count(cpus), rate);
    size_t size = wanted, tracking_size = TRACKING_RING_MAX;
    int last_failure = 0;

    for (;;) {
        int map_failure = 0;
        int result =
            map_all(rings, cpus, size, tracking_size, options->burst_bytes, &map_failure, error);

        if (!result)
            break;
        if (map_failure != -EPERM && map_failure != -ENOMEM)
            return result;
        last_failure = map_failure;
        if (tracking_size > page_size() && tracking_size > size / 4)
            tracking_size /= 2;
        else if (size > page_size())
            size /= 2;
        else
            return diagnose_map(map_failure, wanted + TRACKING_RING_MAX, error);
    }
    rings->stack_bytes = affordable_copy(options, size, rate);
    if (announce(rings, options, size, wanted, rate, last_failure, notices) ||
        avoid_panic(rings, notices))
        return error_no_memory(error);
    return 0;
}

void sample_rings_close(struct sample_rings *rings)
{
    vec_for_each(ring, &rings->list)
        side_ring_close(ring);
    vec_free(&rings->list);
}

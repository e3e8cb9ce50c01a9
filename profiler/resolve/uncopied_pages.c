#include "profiler/resolve/uncopied_pages.h"

#include <sys/uio.h>
#include <unistd.h>

#include "internal/clock.h"

#define MAX_READ_BYTES (64 << 10)
#define MAX_HELD_BYTES (4 << 20)
#define FORESTALLED_PAGES 6
#define READ_INTERVAL (100 * NS_PER_MS)

/* The kernel copies in blocks, so it may stop this far short of the page that faults. */
#define MAX_SHORTFALL 64
#define WITNESS_BYTES 16
#define LEAD_BYTES (MAX_SHORTFALL + WITNESS_BYTES)

static uint64_t page_at_or_after(uint64_t address)
{
    uint64_t size = (uint64_t)sysconf(_SC_PAGESIZE);

    return (address + size - 1) & ~(size - 1);
}

void uncopied_pages_forestall(struct uncopied_pool *pool, int32_t tid, uint64_t sp)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uint8_t bytes[FORESTALLED_PAGES];
    struct iovec here = {bytes, sizeof(bytes)}, there[FORESTALLED_PAGES];

    if (pool->was_refused || sp != (uintptr_t)sp)
        return;
    /* Downwards, so that the reading stops at a guard page. */
    for (size_t i = 0; i < FORESTALLED_PAGES; i++)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
        there[i] = (struct iovec){(void *)((uintptr_t)sp - (i + 1) * page_size), 1};
    pool->was_refused =
        process_vm_readv(tid, &here, 1, there, FORESTALLED_PAGES, 0) < 0 && errno == EPERM;
}

void uncopied_pages_note(struct uncopied_stack *stack, const struct record *record, uint64_t sp)
{
    if (!stack->bytes)
        return;

    uint64_t reached = page_at_or_after(sp + record->sample.stack_size);
    if (reached > stack->first_page && sp < stack->end)
        stack->first_page = reached;
}

void uncopied_pages_free(struct uncopied_pool *pool, struct uncopied_stack *stack)
{
    if (stack->bytes)
        pool->bytes_held -= (size_t)(stack->end - stack->start);
    free(stack->bytes);
    stack->bytes = NULL;
}

static void read_from(struct uncopied_pool *pool, struct uncopied_stack *stack, int32_t tid,
                      uint64_t page)
{
    uint64_t start = page - LEAD_BYTES;

    uncopied_pages_free(pool, stack);
    if (pool->bytes_held >= MAX_HELD_BYTES || start != (uintptr_t)start)
        return;

    struct iovec here = {malloc(MAX_READ_BYTES), MAX_READ_BYTES};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
    struct iovec there = {(void *)(uintptr_t)start, MAX_READ_BYTES};
    ssize_t size = here.iov_base ? process_vm_readv(tid, &here, 1, &there, 1, 0) : -1;

    /* Security modules log each refusal, so one is enough. */
    bool is_refused = size < 0 && errno == EPERM;
    *stack = (struct uncopied_stack){.read_at = is_refused ? UINT64_MAX : monotonic_ns()};
    stack->bytes = size > LEAD_BYTES ? realloc(here.iov_base, (size_t)size) : NULL;
    if (!stack->bytes) {
        free(here.iov_base);
        return;
    }
    stack->start = start;
    stack->end = start + (uint64_t)size;
    stack->first_page = page;
    pool->bytes_held += (size_t)size;
}

/* The shortfall lies in a page that is in use. It is left blank unless its neighbours agree. */
static bool extend(struct buffer *copy, const struct uncopied_stack *stack,
                   const struct record_sample *sample, uint64_t end, uint64_t page)
{
    const uint8_t *rest = stack->bytes + (end - stack->start);

    copy->size = 0;
    buffer_append(copy, sample->stack, sample->stack_size);
    buffer_append(copy, rest, (size_t)(stack->end - end));
    if (copy->failed)
        return false;

    uint8_t *shortfall = copy->bytes + sample->stack_size;
    if (sample->stack_size < WITNESS_BYTES ||
        memcmp(shortfall - WITNESS_BYTES, rest - WITNESS_BYTES, WITNESS_BYTES) != 0)
        memset(shortfall, 0, (size_t)(page - end));
    return true;
}

bool uncopied_pages_complete(struct uncopied_pool *pool, struct uncopied_stack *stack,
                             const struct record *record, uint64_t sp)
{
    const struct record_sample *sample = &record->sample;
    uint64_t end = sp + sample->stack_size;
    uint64_t page = page_at_or_after(end);

    if (!sample->stack_met_fault || sample->stack_shortened || page - end > MAX_SHORTFALL ||
        record->time <= stack->read_at)
        return false;
    if (stack->bytes && page >= stack->first_page && page < stack->end)
        return extend(&pool->completed, stack, sample, end, page);
    if (record->time > stack->read_at + READ_INTERVAL)
        read_from(pool, stack, record->tid, page);
    return false;
}

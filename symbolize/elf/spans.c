#include "symbolize/elf/spans.h"

#include <string.h>

#define RADIX_BITS 10
#define RADIX (1U << RADIX_BITS)

int spans_add(struct spans *spans, uint64_t start, uint64_t size, uint32_t id)
{
    if (!size || size > UINT32_MAX || start + size < start)
        return 0;
    return vec_push(&spans->all, (struct span){.start = start, .size = (uint32_t)size, .id = id});
}

static void sort_by_digit(const struct span *from, struct span *to, size_t count, unsigned shift)
{
    size_t next[RADIX] = {0};
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        next[(from[i].start >> shift) % RADIX]++;
    for (size_t digit = 0; digit < RADIX; digit++) {
        size_t equal = next[digit];

        next[digit] = total;
        total += equal;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].start >> shift) % RADIX]++] = from[i];
}

/* A radix sort: code addresses differ in about 25 bits, and tables reach 200,000 entries. */
int spans_sort(struct spans *spans)
{
    size_t count = spans->all.count;
    struct span *sorted = spans->all.items;
    uint64_t differing = 0;
    uint64_t reach = 0;

    if (!count)
        return 0;
    struct span *spare = calloc(count, sizeof(*spare));
    if (!spare)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        differing |= sorted[i].start ^ sorted[0].start;
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += RADIX_BITS) {
        struct span *unsorted = sorted;

        sort_by_digit(unsorted, spare, count, shift);
        sorted = spare;
        spare = unsorted;
    }
    free(spare);
    spans->all.items = sorted;
    spans->all.capacity = count;
    vec_for_each(span, &spans->all)
        span->reach = reach = span_end(span) > reach ? span_end(span) : reach;
    return 0;
}

static size_t count_starting_by(const struct spans *spans, uint64_t address)
{
    return vec_count_up_to(&spans->all, start, address);
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
    for (size_t i = count_starting_by(spans, address); i-- && spans->all.items[i].reach > address;)
        if (span_end(&spans->all.items[i]) > address)
            return &spans->all.items[i];
    return NULL;
}

uint64_t spans_reach(const struct spans *spans, uint64_t address)
{
    size_t count = count_starting_by(spans, address);

    return count ? spans->all.items[count - 1].reach : 0;
}

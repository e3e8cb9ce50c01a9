#include "symbolize/names/labels.h"

#include "symbolize/names/reach.h"

/* Between two pieces of one function there is at most alignment, if other code may lie there. */
#define LONGEST_PADDING 15

/* Any other label may be no more than the target of a jump, such as NASM's "function.loop". */
static bool starts_function(const struct label *label)
{
    return !label->symbol.is_alias || label->symbol.binding != STB_LOCAL;
}

static int compare_labels(const void *left, const void *right)
{
    const struct label *a = left, *b = right;
    int order = COMPARE(a->address, b->address);

    if (!order)
        order = COMPARE(a->is_exported_only, b->is_exported_only);
    return order ? order : COMPARE(a->symbol.is_alias, b->symbol.is_alias);
}

static uint64_t lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t next_start(const struct spans *spans, uint64_t address)
{
    size_t passed = vec_count_up_to(&spans->all, start, address);

    return passed < spans->all.count ? spans->all.items[passed].start : UINT64_MAX;
}

/*
 * Compilers write both unwind ranges and sizes. So where sizes may have been stripped, a label in
 * an unwind range may only happen to stand at or in a compiled function.
 */
static bool may_name_range(const struct label *label, const struct span *range)
{
    return !label->is_exported_only && (!label->symbol.is_alias || range->start == label->address);
}

/* How much code a label names, below `limit`. Returns 0 or -ENOMEM. */
static int measure(const struct label *label, uint64_t limit, const struct image *image,
                   const struct spans *unwind_ranges, uint64_t *size)
{
    const struct span *range = spans_find(unwind_ranges, label->address);
    struct reach reach = {
        .start = label->address,
        .limit = lower(limit, next_start(unwind_ranges, label->address)),
        .is_thumb = label->symbol.is_thumb,
        .mode_is_known = !label->symbol.is_alias,
        .longest_gap = label->is_exported_only ? LONGEST_PADDING : UINT32_MAX,
    };

    *size = 0;
    if (range) {
        if (may_name_range(label, range))
            *size = lower(limit, span_end(range)) - label->address;
        return 0;
    }
    if (reach_follow(&reach, image))
        return -ENOMEM;
    /* A jump table can lead anywhere up to the next symbol, if all the symbols are there. */
    *size = (reach.jumps_indirectly && !label->is_exported_only ? reach.limit : reach.end) -
            label->address;
    return 0;
}

int labels_measure(struct symbols *named, label_list *labels, const struct image *image,
                   const struct symbols *functions, const struct spans *unwind_ranges)
{
    uint64_t start = 0, size = 0; /* of the code that was named last */
    size_t next = 0;              /* the next label that starts a function */

    vec_sort(labels, compare_labels);
    vec_for_each(label, labels) {
        if (label->address != start) {
            if (label->address - start < size || symbols_find(functions, label->address))
                continue;
            while (next < labels->count && (labels->items[next].address <= label->address ||
                                            !starts_function(&labels->items[next])))
                next++;

            uint64_t limit =
                lower(label->section_end, next_start(&functions->index, label->address));
            if (next < labels->count)
                limit = lower(limit, labels->items[next].address);
            start = label->address;
            if (measure(label, limit, image, unwind_ranges, &size))
                return -ENOMEM;
        }
        if (symbols_add(named, start, size, label->symbol))
            return -ENOMEM;
    }
    return symbols_sort(named);
}

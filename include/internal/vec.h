/* A typed, growable array. A zeroed one is empty. The macros evaluate `vec` more than once. */
#ifndef PMC_INTERNAL_VEC_H
#define PMC_INTERNAL_VEC_H

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VEC(int32_t) number_list;

/* Returns the new storage, or the old one with *capacity unchanged when memory runs out. */
static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : 8;
    size_t count = doubled > wanted ? doubled : wanted;
    void *grown = count <= SIZE_MAX / 2 / item_size ? realloc(items, count * item_size) : NULL;

    if (!grown)
        return items;
    *capacity = count;
    return grown;
}

/* Makes room for `wanted` items in all. Yields 0 or -ENOMEM. */
#define vec_reserve(vec, wanted)                                                               \
    ((wanted) <= (vec)->capacity ? 0                                                           \
                                 : ((vec)->items = vec_grown((vec)->items, &(vec)->capacity,   \
                                                             (wanted), sizeof(*(vec)->items)), \
                                    (wanted) <= (vec)->capacity ? 0 : -ENOMEM))

/* Yields 0 or -ENOMEM. Pointers into the vector do not survive it. */
#define vec_push(vec, ...)                        \
    (vec_reserve(vec, (vec)->count + 1) ? -ENOMEM \
                                        : ((vec)->items[(vec)->count++] = (__VA_ARGS__), 0))

#define vec_sort(vec, compare)                                                              \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), (compare)) \
                      : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Declares `item`, a pointer to each element in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define vec_for_each(item, vec)                          \
    for (__typeof__(&*(vec)->items) item = (vec)->items; \
         (vec)->count && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline size_t count_up_to(const uint64_t *first, size_t stride, size_t count, uint64_t limit)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (*(const uint64_t *)((const char *)first + middle * stride) <= limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* In a vector sorted by a uint64_t field, how many items have that field at most `limit`. */
#define vec_count_up_to(vec, field, limit)                                                        \
    ((vec)->count ? count_up_to(&(vec)->items->field, sizeof(*(vec)->items), (vec)->count, limit) \
                  : 0)

/* -1, 0 or 1, for sort callbacks. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif

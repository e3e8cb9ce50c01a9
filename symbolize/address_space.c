#include "symbolize/address_space.h"

#include <string.h>

/* The position of the first mapping that ends after `address`. */
static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    return vec_count_up_to(&space->mappings, end, address);
}

int address_space_map(struct address_space *space, const struct mapping *mapping)
{
    size_t count = space->mappings.count;

    if (mapping->end <= mapping->start)
        return 0;
    if (vec_reserve(&space->mappings, count + 2))
        return -ENOMEM;

    struct mapping *items = space->mappings.items;
    size_t first = first_ending_after(space, mapping->start);
    size_t past = first;
    for (; past < count && items[past].start < mapping->end; past++)
        space->has_lost_module |= items[past].module != mapping->module;

    /* [first, past) gives way to the new mapping and to what sticks out on either side of it. */
    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < past && items[first].start < mapping->start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = mapping->start;
    }
    pieces[piece_count++] = *mapping;
    if (first < past && items[past - 1].end > mapping->end) {
        struct mapping tail = items[past - 1];

        tail.file_offset += mapping->end - tail.start;
        tail.start = mapping->end;
        pieces[piece_count++] = tail;
    }

    memmove(items + first + piece_count, items + past, (count - past) * sizeof(*items));
    memcpy(items + first, pieces, piece_count * sizeof(*items));
    space->mappings.count = count - (past - first) + piece_count;
    return 0;
}

int address_space_copy(struct address_space *space, const struct address_space *original)
{
    space->mappings.count = 0;
    if (vec_reserve(&space->mappings, original->mappings.count))
        return -ENOMEM;
    vec_for_each(mapping, &original->mappings)
        space->mappings.items[space->mappings.count++] = *mapping;
    return 0;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t position = first_ending_after(space, address);

    if (position == space->mappings.count || space->mappings.items[position].start > address)
        return NULL;
    return &space->mappings.items[position];
}

uint64_t address_space_next_file(const struct address_space *space, uint64_t address,
                                 uint64_t limit)
{
    for (size_t i = first_ending_after(space, address);
         i < space->mappings.count && space->mappings.items[i].start < limit; i++)
        if (space->mappings.items[i].start > address && module_elf(space->mappings.items[i].module))
            return space->mappings.items[i].start;
    return limit;
}

void address_space_free(struct address_space *space)
{
    vec_free(&space->mappings);
}

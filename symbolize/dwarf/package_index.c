#include "symbolize/dwarf/package_index.h"

enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8, /* macros in version 2, whose units never look up range lists */
};

static uint64_t entry_at(struct cursor table, uint64_t number, size_t size)
{
    cursor_take_array(&table, number, size);
    return cursor_uint(&table, size);
}

/* An open hash table, whose size is a power of two. Rows count from 1. */
static uint64_t find_row(struct cursor ids, struct cursor rows, uint64_t slot_count, uint64_t id)
{
    uint64_t slot = id;

    for (uint64_t tries = 0; tries < slot_count; tries++, slot += id >> 32 | 1) {
        uint64_t row = entry_at(rows, slot & (slot_count - 1), 4);

        if (!row || entry_at(ids, slot & (slot_count - 1), 8) == id)
            return row;
    }
    return 0;
}

static struct cursor *section_of(struct package_unit *unit, uint64_t column)
{
    switch (column) {
    case COLUMN_INFO:
        return &unit->info;
    case COLUMN_ABBREV:
        return &unit->abbrev;
    case COLUMN_STR_OFFSETS:
        return &unit->str_offsets;
    case COLUMN_RNGLISTS:
        return &unit->rnglists;
    default:
        return NULL;
    }
}

bool package_index_narrow(struct cursor index, uint64_t id, struct package_unit *unit)
{
    uint32_t version = cursor_u32(&index);
    uint64_t column_count = cursor_u32(&index);
    uint64_t row_count = cursor_u32(&index);
    uint64_t slot_count = cursor_u32(&index);
    struct cursor ids = cursor_split(&index, slot_count * 8);
    struct cursor rows = cursor_split(&index, slot_count * 4);
    struct cursor columns = cursor_split(&index, column_count * 4);
    uint64_t row = index.failed ? 0 : find_row(ids, rows, slot_count, id);

    if ((version != 2 && version != 5) || !row || row > row_count)
        return false;
    /* A table of offsets follows, and then one of sizes. */
    for (uint64_t cell = (row - 1) * column_count; columns.left; cell++) {
        struct cursor *section = section_of(unit, cursor_u32(&columns));

        if (!section)
            continue;
        cursor_take(section, entry_at(index, cell, 4));
        *section = cursor_split(section, entry_at(index, row_count * column_count + cell, 4));
    }
    return unit->info.left;
}

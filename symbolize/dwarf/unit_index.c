#include "symbolize/dwarf/unit_index.h"

#include "symbolize/dwarf/line_table.h"

#define DWARF64_ESCAPE 0xffffffff
#define ARANGES_VERSION 2

struct range_set {
    uint64_t unit;
    uint8_t address_size;
    struct cursor ranges; /* has failed if the set is damaged */
};

static struct range_set read_set(struct cursor *section)
{
    size_t left_at_start = section->left;
    uint64_t length = cursor_u32(section);
    bool is_wide = length == DWARF64_ESCAPE;
    struct cursor at = cursor_split(section, is_wide ? cursor_u64(section) : length);
    uint16_t version = cursor_u16(&at);
    struct range_set set = {.unit = cursor_uint(&at, is_wide ? 8 : 4)};

    set.address_size = cursor_u8(&at);
    uint8_t segment_size = cursor_u8(&at);
    if (version != ARANGES_VERSION || segment_size ||
        (set.address_size != 4 && set.address_size != 8))
        cursor_fail(&at);

    /* The header is padded to a multiple of a range's size. */
    size_t header_size = left_at_start - section->left - at.left;
    size_t range_mask = 2U * set.address_size - 1;
    cursor_take(&at, -header_size & range_mask);
    if (at.left & range_mask)
        cursor_fail(&at);
    set.ranges = at;
    return set;
}

static int note_set(struct unit_index *index, struct range_set *set, const uint64_t *addresses,
                    size_t count)
{
    uint32_t is_wanted = id_map_get(&index->is_wanted, set->unit);

    while (set->ranges.left && is_wanted != true) {
        uint64_t start = cursor_uint(&set->ranges, set->address_size);
        uint64_t size = cursor_uint(&set->ranges, set->address_size);
        size_t first = addresses_below(addresses, count, start);

        if (start || size)
            is_wanted = first < count && addresses[first] - start < size;
    }
    return is_wanted == NO_ID ? 0 : id_map_put(&index->is_wanted, set->unit, is_wanted);
}

int unit_index_read(struct unit_index *index, struct cursor aranges, const uint64_t *addresses,
                    size_t count)
{
    while (aranges.left) {
        struct range_set set = read_set(&aranges);

        if (note_set(index, &set, addresses, count))
            return -ENOMEM;
        if (set.ranges.failed) {
            unit_index_free(index);
            break;
        }
    }
    return 0;
}

bool unit_index_rules_out(const struct unit_index *index, uint64_t offset)
{
    return id_map_get(&index->is_wanted, offset) == false;
}

void unit_index_free(struct unit_index *index)
{
    id_map_free(&index->is_wanted);
    *index = (struct unit_index){0};
}

#include "symbolize/dwarf/dies.h"

#include <dwarf.h>

#include "symbolize/dwarf/line_table.h"
#include "symbolize/dwarf/units.h"
#include "symbolize/names/demangle.h"

/* A reference or an offset as it is written, without libdw's idea of what it points into. */
static bool read_plainly(Dwarf_Attribute attribute, unsigned form, Dwarf_Word *value)
{
    attribute.form = form;
    attribute.code = DW_AT_const_value;
    return dwarf_formudata(&attribute, value) == 0;
}

/* Where a split unit's list of ranges is, from the start of the unit's lists. */
static bool find_split_list(const struct unit *unit, Dwarf_Attribute ranges, Dwarf_Word *offset)
{
    uint8_t size;

    if (dwarf_cu_info(ranges.cu, NULL, NULL, NULL, NULL, NULL, NULL, &size))
        return false;
    if (ranges.form != DW_FORM_rnglistx)
        return read_plainly(ranges, size == 8 ? DW_FORM_data8 : DW_FORM_data4, offset);
    if (!read_plainly(ranges, DW_FORM_udata, offset))
        return false;

    /* After the header comes a table of offsets, which count from its own start. */
    uint64_t header_size = size == 8 ? 20 : 12;
    struct cursor table = unit->range_lists;
    cursor_take(&table, header_size);
    cursor_take_array(&table, *offset, size);
    *offset = header_size + cursor_uint(&table, size == 8 ? 8 : 4);
    return !table.failed;
}

struct die_ranges die_ranges_of(const struct unit *unit, Dwarf_Die *die)
{
    struct die_ranges ranges = {.die = die, .base = unit->base_address};
    Dwarf_Attribute list;
    Dwarf_Word offset;

    if (unit->is_split && dwarf_attr(die, DW_AT_ranges, &list))
        ranges.next = find_split_list(unit, list, &offset) && offset < unit->range_lists.left
                          ? (ptrdiff_t)(unit->range_lists_offset + offset)
                          : -1;
    return ranges;
}

bool die_next_range(struct die_ranges *ranges)
{
    while (ranges->next >= 0) {
        ranges->next =
            dwarf_ranges(ranges->die, ranges->next, &ranges->base, &ranges->start, &ranges->end);
        if (ranges->next <= 0)
            ranges->next = -1;
        else if (!is_discarded_address(ranges->start))
            return true;
    }
    return false;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;

    if (!dwarf_attr(die, attribute, &found))
        return false;
    if (found.form != DW_FORM_ref_sup4)
        return units_follow(&found, target);

    /* libdw 0.188 would look for this one in the file itself instead of its supplement. */
    Dwarf_Word offset;
    return read_plainly(found, DW_FORM_data4, &offset) &&
           dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(found.cu)), offset, target);
}

Dwarf_Die die_follow(Dwarf_Die die, unsigned attribute)
{
    Dwarf_Die next;

    for (unsigned i = 0; i < MAX_REFERENCES_IN_A_ROW && die_reference(&die, attribute, &next); i++)
        die = next;
    return die;
}

static bool find_inherited(Dwarf_Die die, unsigned attribute, Dwarf_Attribute *found)
{
    for (unsigned i = 0; i < MAX_REFERENCES_IN_A_ROW; i++) {
        Dwarf_Die next;

        if (dwarf_attr(&die, attribute, found))
            return true;
        if (!die_reference(&die, DW_AT_abstract_origin, &next) &&
            !die_reference(&die, DW_AT_specification, &next))
            break;
        die = next;
    }
    return false;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    const char *text = find_inherited(*die, attribute, &found) ? dwarf_formstring(&found) : NULL;

    return text ? text : "";
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word value;

    return find_inherited(*die, attribute, &found) && dwarf_formudata(&found, &value) == 0
               ? value
               : otherwise;
}

const char *die_mangled_name(Dwarf_Die *die)
{
    const char *name = die_text(die, DW_AT_linkage_name);

    if (!name[0])
        name = die_text(die, DW_AT_MIPS_linkage_name);
    return is_mangled(name) ? name : NULL;
}

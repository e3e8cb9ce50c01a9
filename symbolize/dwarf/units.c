#include "symbolize/dwarf/units.h"

#include <dwarf.h>

/* On meeting a unit, libdw reads its header and, before DWARF 5, its first entry. */
#define UNIT_HEAD_BYTES 65536

/* libdw has no room for a pointer of ours, by which an entry could lead here. */
static _Thread_local struct units *open_units;

int units_open(struct units *units, const struct debug_sections *sections,
               const uint64_t *addresses, size_t count)
{
    *units = (struct units){.sections = sections};
    open_units = units;
    return unit_index_read(&units->index, image_section_bytes(sections->image, ".debug_aranges"),
                           addresses, count);
}

void units_close(struct units *units)
{
    open_units = NULL;
    unit_index_free(&units->index);
    vec_free(&units->met);
}

int units_error(const struct units *units)
{
    if (units->is_out_of_memory)
        return -ENOMEM;

    int error = lazy_section_error(units->sections->lazy_info);
    return error ? error : lazy_section_error(units->sections->lazy_line);
}

/* libdw reads the headers in order, and each only once. False after the last. */
static bool meet_next(struct units *units)
{
    struct lazy_section *info = units->sections->lazy_info;

    if (units->has_ended || units_error(units))
        return false;

    struct section_extent head = {units->next_offset, UNIT_HEAD_BYTES};
    lazy_section_hold(info, head);
    struct met_unit unit = {.extent = lazy_section_unit_at(info, units->next_offset)};
    int ended = dwarf_get_units(units->sections->dwarf, units->last_met, &units->last_met, NULL,
                                NULL, &unit.die, NULL);
    lazy_section_release(info, head);

    units->has_ended = ended != 0;
    units->is_damaged = ended < 0;
    if (ended)
        return false;
    units->next_offset += unit.extent.size;
    unit.is_ruled_out =
        !unit.die.addr ||
        unit_index_rules_out(&units->index, dwarf_dieoffset(&unit.die) - dwarf_cuoffset(&unit.die));
    units->is_out_of_memory = vec_push(&units->met, unit) != 0;
    return !units->is_out_of_memory;
}

bool units_next(struct units *units, size_t *position, Dwarf_Die *unit)
{
    struct lazy_section *info = units->sections->lazy_info;

    lazy_section_release(info, units->at_hand);
    units->at_hand.size = 0;
    while (*position < units->met.count || meet_next(units)) {
        const struct met_unit *next = &units->met.items[(*position)++];

        if (next->is_ruled_out)
            continue;
        *unit = next->die;
        units->at_hand = next->extent;
        lazy_section_hold(info, units->at_hand);
        return !units_error(units);
    }
    return false;
}

/* Where in .debug_info a DW_FORM_ref_addr leads. Otherwise it could be anywhere. */
static uint64_t furthest_target(Dwarf_Attribute reference)
{
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    Dwarf_Word offset;

    if (reference.form != DW_FORM_ref_addr ||
        dwarf_cu_info(reference.cu, &version, NULL, NULL, NULL, NULL, &address_size, &offset_size))
        return UINT64_MAX;
    reference.form =
        (version == 2 ? address_size : offset_size) == 8 ? DW_FORM_data8 : DW_FORM_data4;
    reference.code = DW_AT_const_value;
    return dwarf_formudata(&reference, &offset) ? UINT64_MAX : offset;
}

static void keep_unit_of(struct units *units, Dwarf_Die *die)
{
    size_t count = vec_count_up_to(&units->met, extent.offset, dwarf_dieoffset(die));

    /* The units of .debug_types come last, with empty extents, and are in memory anyway. */
    struct met_unit *unit = count ? &units->met.items[count - 1] : NULL;
    if (unit && unit->die.cu == die->cu && !unit->is_kept) {
        unit->is_kept = true;
        lazy_section_hold(units->sections->lazy_info, unit->extent);
    }
}

bool units_follow(Dwarf_Attribute *reference, Dwarf_Die *target)
{
    struct units *units = open_units;
    bool may_leave_unit =
        reference->form == DW_FORM_ref_addr || reference->form == DW_FORM_ref_sig8;

    if (!may_leave_unit || !units || !units->sections->lazy_info ||
        dwarf_cu_getdwarf(reference->cu) != units->sections->dwarf)
        return dwarf_formref_die(reference, target);

    uint64_t furthest = furthest_target(*reference);
    while (units->next_offset <= furthest && meet_next(units))
        continue;
    if (!dwarf_formref_die(reference, target))
        return false;
    keep_unit_of(units, target);
    return !units_error(units);
}

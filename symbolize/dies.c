#include "symbolize/dies.h"

#include <dwarf.h>

#include "symbolize/demangle.h"

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;

    if (!dwarf_attr(die, attribute, &found))
        return false;
    if (found.form != DW_FORM_ref_sup4)
        return dwarf_formref_die(&found, target);

    /* libdw 0.188 would look for this one in the file itself instead of its supplement. */
    Dwarf_Word offset;
    found.form = DW_FORM_data4;
    found.code = DW_AT_const_value;
    return dwarf_formudata(&found, &offset) == 0 &&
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

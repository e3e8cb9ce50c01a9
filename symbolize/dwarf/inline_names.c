#include "symbolize/dwarf/inline_names.h"

#include <dwarf.h>

#include "internal/twins.h"
#include "symbolize/names/demangle.h"

#define LANGUAGE_CXX_17 0x2a /* newer than our oldest dwarf.h, like the next */
#define LANGUAGE_CXX_20 0x2b

static int language_of(struct inline_names *names, Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

    /* After link-time optimisation the unit that holds the code may be of another language. */
    return language < 0 ? dwarf_srclang(&names->unit.die) : language;
}

static bool is_cxx(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == LANGUAGE_CXX_17 || language == LANGUAGE_CXX_20;
}

static int note_copy(struct inline_names *names, Dwarf_Die *function)
{
    struct die_ranges range = die_ranges_of(&names->unit, function);

    if (!dwarf_hasattr(function, DW_AT_abstract_origin) || !die_next_range(&range))
        return 0;
    Dwarf_Die origin = die_follow(*function, DW_AT_abstract_origin);
    if (id_map_put(&names->copies, die_key(&origin), (uint32_t)names->copy_addresses.count))
        return -ENOMEM;
    return vec_push(&names->copy_addresses, range.start);
}

/* Compilers put the out-of-line copy of an inlined function at the level of namespaces. */
static int survey(struct inline_names *names, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die child;
    Dwarf_Die first;

    for (int ended = dwarf_child(scope, &child); !ended; ended = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        names->has_parameters |= tag == DW_TAG_base_type || tag == DW_TAG_imported_unit;
        if (tag == DW_TAG_namespace && depth < MAX_DIE_DEPTH && survey(names, &child, depth + 1))
            return -ENOMEM;
        if (tag != DW_TAG_subprogram)
            continue;
        if (!names->has_parameters && dwarf_child(&child, &first) == 0)
            names->has_parameters = dwarf_tag(&first) == DW_TAG_formal_parameter;
        if (note_copy(names, &child))
            return -ENOMEM;
    }
    return 0;
}

/* The name of the function's out-of-line copy, unless the linker merged that with another. */
static const char *name_of_copy(struct inline_names *names, Dwarf_Die *origin, const char *plain)
{
    uint32_t copy = id_map_get(&names->copies, die_key(origin));
    const char *name = copy < names->copy_addresses.count
                           ? module_function_name(names->module, names->copy_addresses.items[copy])
                           : NULL;

    return name && !has_twins(name) && memmem(name, strlen(name), plain, strcspn(plain, "< "))
               ? name
               : NULL;
}

static char *make_name(struct inline_names *names, Dwarf_Die *origin)
{
    const char *mangled = die_mangled_name(origin);
    const char *plain = die_text(origin, DW_AT_name);
    struct buffer spelled = {0};

    if (mangled)
        return demangle(mangled);

    int language = language_of(names, origin);
    if (language == DW_LANG_Ada83 || language == DW_LANG_Ada95)
        return demangle_ada(plain);
    if (!plain[0] || !is_cxx(language))
        return strdup(plain);
    if (!names->is_surveyed && survey(names, &names->unit.die, 0))
        return NULL;
    names->is_surveyed = true;

    const char *copy = name_of_copy(names, origin, plain);
    if (copy || !names->has_parameters)
        return strdup(copy ? copy : plain);
    cxx_spell_function(&names->cxx, *origin, &spelled);
    char *name = spelled.failed ? NULL : strdup(buffer_text(&spelled));
    buffer_free(&spelled);
    return name;
}

const char *inline_name(struct inline_names *names, Dwarf_Die die)
{
    Dwarf_Die origin = die_follow(die, DW_AT_abstract_origin);
    uint32_t known = id_map_get(&names->known, die_key(&origin));

    if (known != NO_ID)
        return names->names.items[known];

    char *name = make_name(names, &origin);
    if (!name || vec_push(&names->names, name)) {
        free(name);
        return NULL;
    }
    return id_map_put(&names->known, die_key(&origin), (uint32_t)names->names.count - 1) ? NULL
                                                                                         : name;
}

void inline_names_free(struct inline_names *names)
{
    vec_for_each(name, &names->names)
        free(*name);
    vec_free(&names->names);
    id_map_free(&names->known);
    cxx_names_free(&names->cxx);
    id_map_free(&names->copies);
    vec_free(&names->copy_addresses);
}

#include "symbolize/dwarf/folded.h"

#include <dwarf.h>

#include "internal/twins.h"
#include "symbolize/dwarf/line_table.h"

static bool is_wanted(const struct folded_functions *folded, uint64_t start)
{
    return id_map_get(&folded->starts, start) != NO_ID;
}

static int visit(struct folded_functions *folded, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die child;
    Dwarf_Addr start;

    for (int ended = dwarf_child(scope, &child); !ended; ended = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_namespace && depth < MAX_DIE_DEPTH && visit(folded, &child, depth + 1))
            return -ENOMEM;
        if (tag != DW_TAG_subprogram || dwarf_lowpc(&child, &start) || !is_wanted(folded, start))
            continue;

        const char *name = inline_name(&folded->names, child);
        struct folded_function function = {start, name ? strdup(name) : NULL};
        if (!function.name || vec_push(&folded->all, function)) {
            free(function.name);
            return -ENOMEM;
        }
    }
    return 0;
}

static bool holds_an_address(Dwarf_Die *unit, const uint64_t *addresses, size_t count)
{
    for (struct die_ranges range = {.die = unit}; die_next_range(&range);) {
        size_t first = addresses_below(addresses, count, range.start);

        if (first < count && addresses[first] < range.end)
            return true;
    }
    return false;
}

static int compare_functions(const void *left, const void *right)
{
    const struct folded_function *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : strcmp(a->name, b->name);
}

int folded_functions_find(struct folded_functions *folded, struct module *module,
                          struct units *units, const uint64_t *addresses, size_t count)
{
    struct code_range range;
    GElf_Shdr section;
    Dwarf_Die unit;
    int result = 0;

    if (!module_section(module, ".note.gnu.gold-version", &section))
        return 0;
    for (size_t i = 0; i < count; i++)
        if (module_symbol_range(module, addresses[i], &range) &&
            id_map_put(&folded->starts, range.start, 0))
            return -ENOMEM;
    for (size_t position = 0; !result && units_next(units, &position, &unit);) {
        if (!holds_an_address(&unit, addresses, count))
            continue;
        folded->names = inline_names_for(module);
        folded->names.unit.die = unit;
        result = visit(folded, &unit, 0);
        inline_names_free(&folded->names);
    }
    vec_sort(&folded->all, compare_functions);
    return result;
}

static bool is_same_name(const char *name, const void *other)
{
    return strcmp(name, other) == 0;
}

const char *folded_functions_extend(struct folded_functions *folded, struct module *module,
                                    uint64_t address, const char *name)
{
    const struct folded_function *all = folded->all.items;
    struct code_range range;

    if (!folded->all.count || !module_symbol_range(module, address, &range))
        return name;

    /* One entry alone may well spell its function otherwise than the symbol does. */
    size_t first = vec_count_up_to(&folded->all, start, range.start - 1);
    size_t end = vec_count_up_to(&folded->all, start, range.start);
    if (first >= end || strcmp(all[first].name, all[end - 1].name) == 0)
        return name;

    if (folded->named_start != range.start) {
        bool is_open = has_twins(name);

        folded->named_start = range.start;
        folded->name.size = 0;
        buffer_append(&folded->name, name, strlen(name) - (is_open ? strlen(TWINS_CLOSE) : 0));
        for (size_t i = first; i < end && folded->name.size < NAME_MAX_BYTES; i++) {
            if (!all[i].name[0] || (i > first && is_same_name(all[i].name, all[i - 1].name)) ||
                is_same_name(all[i].name, name) || twins_any(name, is_same_name, all[i].name))
                continue;
            buffer_printf(&folded->name, "%s%s", is_open ? TWINS_SEPARATOR : TWINS_OPEN,
                          all[i].name);
            is_open = true;
        }
        buffer_append_text(&folded->name, is_open ? TWINS_CLOSE : "");
    }
    return folded->name.failed ? NULL : buffer_text(&folded->name);
}

void folded_functions_free(struct folded_functions *folded)
{
    vec_for_each(function, &folded->all)
        free(function->name);
    vec_free(&folded->all);
    id_map_free(&folded->starts);
    inline_names_free(&folded->names);
    buffer_free(&folded->name);
}

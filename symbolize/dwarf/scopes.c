/* One walk serves all of a unit's addresses, and skips the functions that hold none of them. */
#include "symbolize/dwarf/scopes.h"

#include <dwarf.h>
#include <stdbool.h>

#include "symbolize/dwarf/line_table.h"

struct scope_walk {
    struct scopes *scopes;
    const struct unit *unit;
    const uint64_t *addresses;
    size_t count;
    size_t unclaimed; /* addresses that are in no function yet */
    bool is_thorough; /* also look inside types, and inside functions for nested ones */
    int result;
};

/* Moves the parent's addresses that the entry covers to a new scope. Returns it, or NO_ID. */
static uint32_t claim(struct scope_walk *walk, Dwarf_Die *die, uint32_t parent)
{
    struct scopes *scopes = walk->scopes;
    uint32_t scope = (uint32_t)scopes->all.count;
    size_t claimed = 0;

    if (vec_reserve(&scopes->all, scopes->all.count + 1)) {
        walk->result = -ENOMEM;
        return NO_ID;
    }
    for (struct die_ranges range = die_ranges_of(walk->unit, die); die_next_range(&range);) {
        for (size_t i = addresses_below(walk->addresses, walk->count, range.start);
             i < walk->count && walk->addresses[i] < range.end; i++) {
            if (scopes->innermost.items[i] == parent) {
                scopes->innermost.items[i] = scope;
                claimed++;
            }
        }
    }
    if (!claimed)
        return NO_ID;
    if (parent == NO_ID)
        walk->unclaimed -= claimed;
    scopes->all.items[scopes->all.count++] = (struct dwarf_scope){*die, parent};
    return scope;
}

static bool has_code(Dwarf_Die *die)
{
    return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static void visit_children(struct scope_walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth);

static void visit(struct scope_walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    uint32_t inner;

    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        inner = has_code(die) ? claim(walk, die, NO_ID) : NO_ID;
        if (inner != NO_ID || walk->is_thorough)
            visit_children(walk, die, inner, depth);
        break;
    case DW_TAG_inlined_subroutine:
        inner = scope == NO_ID ? NO_ID : claim(walk, die, scope);
        if (inner != NO_ID)
            visit_children(walk, die, inner, depth);
        break;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        visit_children(walk, die, scope, depth);
        break;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        if (walk->is_thorough)
            visit_children(walk, die, NO_ID, depth);
        break;
    default:
        break;
    }
}

static void visit_children(struct scope_walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    Dwarf_Die child;

    if (depth >= MAX_DIE_DEPTH || dwarf_child(die, &child))
        return;
    do
        visit(walk, &child, scope, depth + 1);
    while ((walk->unclaimed || scope != NO_ID) && dwarf_siblingof(&child, &child) == 0);
}

int scopes_find(struct scopes *scopes, struct unit *unit, const uint64_t *addresses, size_t count)
{
    struct scope_walk walk = {
        .scopes = scopes, .unit = unit, .addresses = addresses, .count = count, .unclaimed = count};

    if (vec_reserve(&scopes->innermost, count))
        return -ENOMEM;
    scopes->all.count = 0;
    scopes->innermost.count = count;
    vec_for_each(scope, &scopes->innermost)
        *scope = NO_ID;
    visit_children(&walk, &unit->die, NO_ID, 0);
    walk.is_thorough = true;
    if (walk.unclaimed)
        visit_children(&walk, &unit->die, NO_ID, 0);
    return walk.result;
}

void scopes_free(struct scopes *scopes)
{
    vec_free(&scopes->all);
    vec_free(&scopes->innermost);
}

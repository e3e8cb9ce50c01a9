#include "symbolize/dwarf/cxx_names.h"

#include <dwarf.h>

#include "internal/terms.h"
#include "symbolize/names/demangle.h"

#define MAX_NESTING 24
#define MAX_STEPS 4096 /* types spelled for one name */

struct speller {
    struct cxx_names *names;
    struct buffer *out;
    unsigned depth, steps;
};

/* The position of a scope's list of children, made on first use, or NO_ID. */
static uint32_t list_children(struct cxx_names *names, Dwarf_Die *scope)
{
    uint32_t list = id_map_get(&names->listed, die_key(scope));
    Dwarf_Die child;

    if (list != NO_ID)
        return list;
    for (int ended = dwarf_child(scope, &child); !ended; ended = dwarf_siblingof(&child, &child))
        if (vec_push(&names->children, child.addr))
            return NO_ID;
    list = (uint32_t)names->lists.count;
    if (vec_push(&names->lists, names->children.count) ||
        id_map_put(&names->listed, die_key(scope), list))
        return NO_ID;
    return list;
}

/* Entries do not point to their parents, but each lies between its parent and that one's sibling.
 */
static bool find_parent(struct speller *speller, Dwarf_Die *die, Dwarf_Die *parent)
{
    struct cxx_names *names = speller->names;

    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (unsigned depth = 0; depth < MAX_NESTING; depth++) {
        uint32_t list = list_children(names, parent);

        if (list == NO_ID) {
            speller->out->failed = true;
            return false;
        }
        size_t first = list ? names->lists.items[list - 1] : 0;
        size_t low = first;
        for (size_t high = names->lists.items[list]; low < high;) {
            size_t middle = low + (high - low) / 2;

            if ((uintptr_t)names->children.items[middle] <= die_key(die))
                low = middle + 1;
            else
                high = middle;
        }
        if (low == first || names->children.items[low - 1] == die->addr)
            return low != first && depth;
        if (!dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), names->children.items[low - 1], parent))
            return false;
    }
    return false;
}

static void put(struct speller *speller, const char *text)
{
    if (speller->out->size < NAME_MAX_BYTES)
        buffer_append_text(speller->out, text);
}

static bool descend(struct speller *speller)
{
    if (speller->depth >= MAX_NESTING || speller->steps++ >= MAX_STEPS)
        return false;
    speller->depth++;
    return true;
}

static void put_function(struct speller *speller, Dwarf_Die function);
static void put_type_of(struct speller *speller, Dwarf_Die *owner);

static bool is_lambda(Dwarf_Die *type)
{
    Dwarf_Die member;

    for (int ended = dwarf_child(type, &member); !ended;
         ended = dwarf_siblingof(&member, &member)) {
        if (strncmp(die_text(&member, DW_AT_name), "operator()", strlen("operator()")) == 0)
            return true;
    }
    return false;
}

static void put_unnamed(struct speller *speller, Dwarf_Die *die)
{
    unsigned line = (unsigned)die_number(die, DW_AT_decl_line, 0);
    unsigned column = (unsigned)die_number(die, DW_AT_decl_column, 0);

    if (dwarf_tag(die) == DW_TAG_namespace) {
        put(speller, "(anonymous namespace)");
        return;
    }
    /* The demangler gives lambdas and unnamed types numbers, which the debug entries do not hold.
     */
    put(speller, is_lambda(die) ? "{lambda" : "{unnamed type");
    if (line)
        buffer_printf(speller->out, " at %u", line);
    if (line && column)
        buffer_printf(speller->out, ":%u", column);
    put(speller, "}");
}

static void put_qualified(struct speller *speller, Dwarf_Die die)
{
    const char *name = die_text(&die, DW_AT_name);
    Dwarf_Die scope = die_follow(die, DW_AT_specification);
    Dwarf_Die inner;
    bool is_nested;

    do {
        inner = scope;
        is_nested = find_parent(speller, &inner, &scope);
    } while (is_nested && dwarf_tag(&scope) == DW_TAG_lexical_block);
    if (is_nested && descend(speller)) {
        if (dwarf_tag(&scope) == DW_TAG_subprogram)
            put_function(speller, scope);
        else
            put_qualified(speller, die_follow(scope, DW_AT_signature));
        put(speller, "::");
        speller->depth--;
    }
    if (name[0])
        put(speller, name);
    else
        put_unnamed(speller, &die);
}

static const char *base_type_name(const char *name)
{
    static const char *const spellings[][2] = {
        {"short int", "short"},
        {"long int", "long"},
        {"long long int", "long long"},
        {"short unsigned int", "unsigned short"},
        {"long unsigned int", "unsigned long"},
        {"long long unsigned int", "unsigned long long"},
        {"__int128 unsigned", "unsigned __int128"},
    };

    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        if (strcmp(name, spellings[i][0]) == 0)
            return spellings[i][1];
    return name;
}

/* The type of an entry without typedefs, and without const and volatile if `bare`. */
static bool plain_type_of(Dwarf_Die *owner, bool bare, Dwarf_Die *type)
{
    Dwarf_Die at = die_follow(*owner, DW_AT_abstract_origin);

    for (unsigned i = 0; i < MAX_REFERENCES_IN_A_ROW && die_reference(&at, DW_AT_type, type); i++) {
        int tag = dwarf_tag(type);

        if (tag != DW_TAG_typedef && tag != DW_TAG_restrict_type &&
            !(bare && (tag == DW_TAG_const_type || tag == DW_TAG_volatile_type)))
            return true;
        at = *type;
    }
    return false;
}

static void put_type(struct speller *speller, Dwarf_Die *type);

/* Returns whether `this` points to const. */
static bool put_parameter_list(struct speller *speller, Dwarf_Die *owner, size_t start)
{
    bool is_const = false;
    Dwarf_Die child;
    Dwarf_Die type;

    for (int ended = dwarf_child(owner, &child); !ended; ended = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_GNU_formal_parameter_pack && descend(speller)) {
            put_parameter_list(speller, &child, start);
            speller->depth--;
        } else if (tag == DW_TAG_formal_parameter && dwarf_hasattr(&child, DW_AT_artificial)) {
            is_const |= plain_type_of(&child, true, &type) &&
                        dwarf_tag(&type) == DW_TAG_pointer_type &&
                        plain_type_of(&type, false, &type) && dwarf_tag(&type) == DW_TAG_const_type;
        } else if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters) {
            put(speller, speller->out->size > start ? ", " : "");
            if (plain_type_of(&child, true, &type))
                put_type(speller, &type);
            else
                put(speller, "...");
        }
    }
    return is_const;
}

static void put_parameters(struct speller *speller, Dwarf_Die *owner)
{
    put(speller, "(");
    put(speller, put_parameter_list(speller, owner, speller->out->size) ? ") const" : ")");
}

static void put_derived(struct speller *speller, Dwarf_Die *type, const char *mark)
{
    Dwarf_Die target;

    if (!plain_type_of(type, false, &target) || dwarf_tag(&target) != DW_TAG_subroutine_type) {
        put_type_of(speller, type);
        put(speller, mark);
        return;
    }
    put_type_of(speller, &target);
    buffer_printf(speller->out, " (%s)", mark);
    put_parameters(speller, &target);
}

static const char *mark_of(int tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
        return " volatile";
    case DW_TAG_array_type:
        return " []";
    case DW_TAG_ptr_to_member_type:
        return " ::*";
    default:
        return NULL;
    }
}

static void put_type(struct speller *speller, Dwarf_Die *type)
{
    int tag = dwarf_tag(type);

    if (!descend(speller))
        return;
    if (mark_of(tag))
        put_derived(speller, type, mark_of(tag));
    else if (tag == DW_TAG_base_type)
        put(speller, base_type_name(die_text(type, DW_AT_name)));
    else
        put_qualified(speller, die_follow(*type, DW_AT_signature));
    speller->depth--;
}

static void put_type_of(struct speller *speller, Dwarf_Die *owner)
{
    Dwarf_Die type;

    if (plain_type_of(owner, false, &type))
        put_type(speller, &type);
    else
        put(speller, "void");
}

static void put_function(struct speller *speller, Dwarf_Die function)
{
    const char *mangled = die_mangled_name(&function);
    Dwarf_Die declaration =
        die_follow(die_follow(function, DW_AT_abstract_origin), DW_AT_specification);
    Dwarf_Die parent;

    if (mangled) {
        char *name = demangle(mangled);

        speller->out->failed |= !name;
        put(speller, name ? name : "");
        free(name);
        return;
    }
    put_qualified(speller, declaration);
    /* An external function without a mangled name is main or extern "C", and gets no parameters. */
    if (!dwarf_hasattr(&declaration, DW_AT_external) || find_parent(speller, &declaration, &parent))
        put_parameters(speller, &declaration);
}

void cxx_spell_function(struct cxx_names *names, Dwarf_Die function, struct buffer *out)
{
    struct speller speller = {.names = names, .out = out};

    put_function(&speller, function);
}

void cxx_names_free(struct cxx_names *names)
{
    id_map_free(&names->listed);
    vec_free(&names->lists);
    vec_free(&names->children);
}

#include "symbolize/dwarf/sources.h"

#include <dwarf.h>
#include <limits.h>

#include "internal/twins.h"
#include "notice/names.h"
#include "symbolize/dwarf/folded.h"
#include "symbolize/dwarf/inline_names.h"
#include "symbolize/dwarf/line_table.h"
#include "symbolize/dwarf/scopes.h"
#include "symbolize/dwarf/split_units.h"
#include "symbolize/dwarf/units.h"
#include "symbolize/locate/debug_files.h"

struct search {
    struct module *module;
    struct binary *binary;
    struct module_log *log;
    const uint64_t *addresses;
    size_t count;
    struct source_receiver *receiver;
    struct progress *progress;
    char activity[NAME_MAX + 32];

    struct debug_sections sections, supplement;
    struct line_sections line_sections;
    struct split_units split_units;
    struct units units;
    struct folded_functions folded;
    bool *is_answered;
    size_t answered;

    /* Of the unit at hand. */
    VEC(uint64_t) unit_addresses;
    VEC(size_t) unit_indexes;
    VEC(struct line_row) rows;
    struct line_table lines;
    struct section_extent held_lines;
    struct scopes scopes;
    struct inline_names names;
    VEC(struct source_line) frames;
    struct buffer reordered_name;
};

static int compare_indexes(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

/* Collects the unanswered addresses in a unit's ranges. */
static int gather_addresses(struct search *search, Dwarf_Die *unit)
{
    search->unit_indexes.count = search->unit_addresses.count = 0;
    for (struct die_ranges range = {.die = unit}; die_next_range(&range);) {
        for (size_t i = addresses_below(search->addresses, search->count, range.start);
             i < search->count && search->addresses[i] < range.end; i++) {
            if (!search->is_answered[i] && vec_push(&search->unit_indexes, i))
                return -ENOMEM;
            search->is_answered[i] = true;
        }
    }
    vec_sort(&search->unit_indexes, compare_indexes);
    vec_for_each(index, &search->unit_indexes)
        if (vec_push(&search->unit_addresses, search->addresses[*index]))
            return -ENOMEM;
    return 0;
}

/* Without its split file, a skeleton still has the lines. */
static int find_scopes(struct search *search, Dwarf_Die *die)
{
    struct unit *unit = &search->names.unit;
    const uint64_t *addresses = search->unit_addresses.items;
    size_t count = search->unit_addresses.count;

    if (split_units_is_skeleton(die)) {
        if (split_units_find(&search->split_units, die, unit)) {
            int result = scopes_find(&search->scopes, unit, addresses, count);

            if (split_units_are_intact(&search->split_units))
                return result;
        }
        log_notice(search->log,
                   NOTICE(notice_split_dwarf_missing, .subject = module_name(search->module)));
    }
    *unit = (struct unit){.die = *die};
    return scopes_find(&search->scopes, unit, addresses, count);
}

/* GCC splits a function in two and may inline one half into the other, which is no call. */
static bool is_rejoined_part(const struct search *search, struct dwarf_scope *scope)
{
    Dwarf_Die origin = die_follow(scope->die, DW_AT_abstract_origin);
    Dwarf_Die outer =
        die_follow(search->scopes.all.items[scope->parent].die, DW_AT_abstract_origin);
    uint64_t line = origin.addr == outer.addr ? die_number(&origin, DW_AT_decl_line, 0) : 0;

    return line && die_number(&scope->die, DW_AT_call_line, 0) == line &&
           die_number(&scope->die, DW_AT_call_column, 0) ==
               die_number(&origin, DW_AT_decl_column, 0);
}

static int add_frame(struct search *search, const char *function, uint64_t file, uint64_t line)
{
    struct source_line frame = {function, line_table_path(&search->lines, file), (uint32_t)line};

    return frame.function && frame.file ? vec_push(&search->frames, frame) : -ENOMEM;
}

/*
 * The lines and inlined calls of folded code are those of one twin, so its name goes first.
 * NULL when memory runs out.
 */
static const char *lead_with_described_twin(struct search *search, const char *name,
                                            const struct dwarf_scope *function)
{
    const char *described = inline_name(&search->names, function->die);

    if (!described)
        return NULL;
    for (struct twin twin = twins_first(name); twin.name; twin = twins_next(twin)) {
        if (twin.length == strlen(described) && memcmp(twin.name, described, twin.length) == 0) {
            search->reordered_name.size = 0;
            twins_lead_with(&search->reordered_name, name, twin);
            return search->reordered_name.failed ? NULL : buffer_text(&search->reordered_name);
        }
    }
    return name;
}

static int answer(struct search *search, size_t position)
{
    struct line_row row = search->rows.items[position];
    uint32_t innermost = search->scopes.innermost.items[position];
    struct dwarf_scope *scope = innermost == NO_ID ? NULL : &search->scopes.all.items[innermost];
    uint64_t file = row.is_known ? row.file : UINT64_MAX;
    uint64_t line = row.line;

    search->frames.count = 0;
    if (!scope && !row.is_known) {
        /* Another unit may cover it too, and know more. */
        search->is_answered[search->unit_indexes.items[position]] = false;
        return 0;
    }
    for (; scope && scope->parent != NO_ID; scope = &search->scopes.all.items[scope->parent]) {
        const char *name = inline_name(&search->names, scope->die);

        if (is_rejoined_part(search, scope))
            continue;
        if (add_frame(search, name, file, line))
            return -ENOMEM;
        file = die_number(&scope->die, DW_AT_call_file, UINT64_MAX);
        line = die_number(&scope->die, DW_AT_call_line, 0);
    }

    uint64_t address = search->unit_addresses.items[position];
    const char *name = module_function_name(search->module, address);
    if (name)
        name = folded_functions_extend(&search->folded, search->module, address, name);
    else
        name = scope ? inline_name(&search->names, scope->die) : "";
    if (name && scope && has_twins(name))
        name = lead_with_described_twin(search, name, scope);
    if (add_frame(search, name, file, line))
        return -ENOMEM;
    if (units_error(&search->units))
        return units_error(&search->units);
    search->answered++;
    return search->receiver->receive(search->receiver, search->unit_indexes.items[position],
                                     search->frames.items, search->frames.count);
}

static void note_damage(struct module_log *log)
{
    log_notice(log, NOTICE(notice_dwarf_damaged, .subject = log->name));
}

static int find_rows(struct search *search, Dwarf_Die *unit)
{
    size_t count = search->unit_addresses.count;
    uint64_t offset = die_number(unit, DW_AT_stmt_list, UINT64_MAX);
    struct lazy_section *section = search->sections.lazy_line;

    lazy_section_release(section, search->held_lines);
    search->held_lines = lazy_section_unit_at(section, offset);
    lazy_section_hold(section, search->held_lines);
    if (units_error(&search->units))
        return units_error(&search->units);

    int result = line_table_open(&search->lines, &search->line_sections, offset,
                                 die_text(unit, DW_AT_comp_dir));

    if (result == -ENOMEM || vec_reserve(&search->rows, count))
        return -ENOMEM;
    if (result && offset != UINT64_MAX)
        note_damage(search->log);
    for (size_t i = 0; i < count; i++)
        search->rows.items[i] = (struct line_row){0};
    line_table_find(&search->lines, search->unit_addresses.items, count, search->rows.items);
    return 0;
}

static int search_unit(struct search *search, Dwarf_Die *unit)
{
    size_t count = search->unit_addresses.count;

    search->names = inline_names_for(search->module);
    int result = find_rows(search, unit);
    if (!result)
        result = find_scopes(search, unit);
    if (binary_is_intact(search->binary))
        for (size_t i = 0; i < count && !result; i++)
            result = answer(search, i);
    inline_names_free(&search->names);
    line_table_close(&search->lines);
    return result;
}

static int search_units(void *argument)
{
    struct search *search = argument;
    struct units *units = &search->units;
    size_t position = 0;
    Dwarf_Die unit;

    if (units_open(units, &search->sections, search->addresses, search->count) ||
        folded_functions_find(&search->folded, search->module, units, search->addresses,
                              search->count))
        return -ENOMEM;
    while (search->answered < search->count && !search->binary->has_changed &&
           units_next(units, &position, &unit)) {
        if (!progress_keep_going(search->progress, search->activity, search->answered,
                                 search->count))
            return -ECANCELED;

        int result = gather_addresses(search, &unit);
        if (!result && search->unit_addresses.count)
            result = search_unit(search, &unit);
        if (result)
            return result;
    }
    if (binary_is_intact(search->binary) && units->is_damaged && !units_error(units))
        note_damage(search->log);
    return units_error(units);
}

static int open_sections(struct search *search, const struct image *image)
{
    const struct image *supplement = search->binary->supplement;
    int result = debug_sections_open(&search->sections, image, DEBUG_FOR_SOURCES, search->progress);

    if (!result && supplement)
        result = debug_sections_open(&search->supplement, supplement, DEBUG_FOR_SUPPLEMENT,
                                     search->progress);
    if (result)
        return result;
    if (!search->sections.dwarf || (supplement && !search->supplement.dwarf))
        return -EBADMSG;
    if (supplement)
        dwarf_setalt(search->sections.dwarf, search->supplement.dwarf);
    search->split_units =
        split_units_for(module_file(search->module), search->sections.image, search->progress);
    search->line_sections = (struct line_sections){
        .line = image_section_bytes(search->sections.image, ".debug_line"),
        .line_str = image_section_bytes(search->sections.image, ".debug_line_str"),
        .str = image_section_bytes(search->sections.image, ".debug_str"),
    };
    return 0;
}

static void end_search(struct search *search)
{
    inline_names_free(&search->names);
    line_table_close(&search->lines);
    folded_functions_free(&search->folded);
    split_units_close(&search->split_units);
    units_close(&search->units);
    debug_sections_close(&search->sections);
    debug_sections_close(&search->supplement);
    free(search->is_answered);
    vec_free(&search->unit_addresses);
    vec_free(&search->unit_indexes);
    vec_free(&search->rows);
    scopes_free(&search->scopes);
    vec_free(&search->frames);
    buffer_free(&search->reordered_name);
}

/* The file to read, if all of it is at hand. */
static const struct image *usable_image(struct binary *binary, struct module_log *log)
{
    const struct image *image = binary_is_intact(binary) ? binary_source_image(binary) : NULL;
    char id[BUILD_ID_TEXT_BYTES];
    const char *link = image ? debug_supplement_link(image, id) : NULL;

    if (!link || binary->supplement)
        return image;
    log_notice(log, NOTICE(notice_supplement_missing, .subject = log->name, .detail = link));
    return NULL;
}

int module_find_sources(struct module *module, const uint64_t *addresses, size_t count,
                        struct source_receiver *receiver, struct progress *progress)
{
    struct binary *binary = count ? module_binary(module) : NULL;
    struct module_log *log = module_file(module)->log;
    const struct image *image = binary ? usable_image(binary, log) : NULL;
    struct search search = {module, binary, log, addresses, count, receiver, .progress = progress};

    if (!image)
        return 0;
    snprintf(search.activity, sizeof(search.activity), "reading lines of %s", log->name);
    search.is_answered = calloc(count, sizeof(bool));
    int result = search.is_answered ? open_sections(&search, image) : -ENOMEM;
    if (!result)
        result = debug_call_libdw(search_units, &search);
    end_search(&search);

    if (result == -ENOTSUP)
        log_notice(log, NOTICE(notice_dwarf_compression_unknown, .subject = log->name));
    else if (result && result != -ENOMEM && result != -ECANCELED && binary_is_intact(binary))
        note_damage(log);
    return result == -ENOMEM || result == -ECANCELED ? result : 0;
}

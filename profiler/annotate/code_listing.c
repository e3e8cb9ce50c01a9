/* The function's instructions in the order of their addresses, under their source lines. */
#include <inttypes.h>

#include "profiler/annotate/disassembler.h"
#include "profiler/annotate/listing.h"
#include "profiler/model/text.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"
#include "profiler/resolve/namer.h"
#include "symbolize/bounds/function_bounds.h"

#define MAX_FUNCTION_BYTES (2 << 20)

struct listed_instruction {
    const struct instruction *instruction;
    struct source_frame source; /* in `lines`; its line is 0 when unknown */
    struct share share;
};

struct code {
    struct listing *listing;
    instruction_list instructions;
    struct catalog *lines; /* of every instruction: the recording has only those that ran */
    VEC(struct listed_instruction) entries;
};

static uint64_t site_address(const struct code *code, const struct sampled_address *site)
{
    const struct subject *subject = code->listing->subject;

    return namer_reopened_address(code->listing->module, subject->catalog,
                                  site_location(subject, site));
}

static int decode_range(struct code *code, const struct code_range *range,
                        const struct id_map *starts, struct error *error)
{
    struct machine_code machine = {.address = range->start,
                                   .arch = module_arch(code->listing->module),
                                   .is_thumb = range->is_thumb,
                                   .starts = starts};

    machine.bytes = module_bytes(code->listing->module, range->start, &machine.size);
    if (!machine.bytes)
        return 0;
    if (machine.size > range->end - range->start)
        machine.size = (size_t)(range->end - range->start);
    if (machine.size > MAX_FUNCTION_BYTES)
        machine.size = MAX_FUNCTION_BYTES;
    return disassemble(&machine, &code->instructions, error);
}

/* A function may lie in several ranges: its cold part, or each caller that it was inlined into. */
static int decode_sites(struct code *code, struct error *error)
{
    const struct subject *subject = code->listing->subject;
    struct code_range range = {0};
    struct id_map starts = {0};
    int result = 0;

    vec_for_each(site, &subject->sites)
        if (site->share.self.samples && id_map_put(&starts, site_address(code, site), 0))
            result = error_no_memory(error);
    vec_for_each(site, &subject->sites) {
        uint64_t address = site_address(code, site);
        uint64_t decoded_until = range.end;

        if (result || address < decoded_until)
            continue;
        if (!module_function_range(code->listing->module, address, &range))
            range.end = range.start = decoded_until;
        if (range.start < decoded_until)
            range.start = decoded_until;
        if (range.start < range.end)
            result = decode_range(code, &range, &starts, error);
    }
    id_map_free(&starts);
    return result;
}

/* Leaves location i of `lines` describing instruction i. */
static int look_up_lines(struct code *code, struct error *error)
{
    struct namer *namer = code->lines ? namer_new(code->lines, code->listing->modules) : NULL;
    int result = namer ? 0 : error_no_memory(error);

    vec_for_each(instruction, &code->instructions)
        if (!result && namer_locate(namer, code->listing->module, instruction->address) == NO_ID)
            result = error_no_memory(error);
    if (!result)
        result = namer_finish(namer, true, NULL, error);
    namer_free(namer);
    return result;
}

static bool has_own_code(const struct subject *subject)
{
    vec_for_each(site, &subject->sites)
        if (site_location(subject, site)->function != subject->function)
            return false;
    return true;
}

/* Of a caller that the function was inlined into, only the function's instructions are kept. */
static int weigh_instructions(struct code *code, struct share *unplaced)
{
    const struct subject *subject = code->listing->subject;
    const struct sampled_address *site = subject->sites.items, *end = site + subject->sites.count;
    bool keeps_all = has_own_code(subject);

    for (size_t i = 0; i < code->instructions.count; i++) {
        const struct location *location = &code->lines->locations.items[i];
        struct listed_instruction entry = {.instruction = &code->instructions.items[i]};
        uint64_t start = entry.instruction->address;

        for (; site < end && site_address(code, site) < start + entry.instruction->size; site++)
            share_add(site_address(code, site) < start ? unplaced : &entry.share, &site->share);
        if (location->source_frame_count)
            entry.source = code->lines->source_frames.items[location->first_source_frame];
        if ((keeps_all || entry.share.total.samples ||
             frames_within(code->lines, location, subject_name(subject))) &&
            vec_push(&code->entries, entry))
            return -ENOMEM;
    }
    for (; site < end; site++)
        share_add(unplaced, &site->share);
    return 0;
}

static bool is_adjacent(const struct listed_instruction *entry)
{
    return entry[-1].instruction->address + entry[-1].instruction->size ==
           entry->instruction->address;
}

static bool continues_line(const struct listed_instruction *entry)
{
    return is_adjacent(entry) && entry->source.file == entry[-1].source.file &&
           entry->source.line == entry[-1].source.line;
}

/* A source line shows the summed share of the instructions beneath it. */
static int put_source_line(const struct code *code, const struct listed_instruction *first)
{
    const struct listing *listing = code->listing;
    const struct listed_instruction *end = code->entries.items + code->entries.count;
    const char *path = catalog_text(code->lines, first->source.file);
    const struct source_file *file = listing_source(listing, path, first->source.line);
    struct share share = first->share;

    if (!file)
        return -ENOMEM;
    for (const struct listed_instruction *entry = first + 1; entry < end && continues_line(entry);
         entry++)
        share_add(&share, &entry->share);
    listing_put_share(listing, &share);
    put_styled(listing->out, listing->color ? STYLE_BLUE : NULL, text_base_name(path));
    fprintf(listing->out, ":%" PRIu32, first->source.line);

    const char *text = source_line(file, first->source.line);
    listing_put_source(listing, text + strspn(text, " \t"));
    return 0;
}

static void put_target(const struct code *code, const struct instruction *instruction)
{
    struct code_range range;

    if (!instruction->target ||
        (module_function_range(code->listing->module, instruction->address, &range) &&
         instruction->target > range.start && instruction->target < range.end))
        return;

    const char *name = module_function_name(code->listing->module, instruction->target);
    if (name) {
        fputs(" <", code->listing->out);
        put_plain(code->listing->out, name);
        putc('>', code->listing->out);
    }
}

static void put_instruction(const struct code *code, const struct listed_instruction *entry,
                            bool has_lines)
{
    const struct listing *listing = code->listing;

    if (has_lines)
        listing_put_blank(listing);
    if (entry->share.total.samples)
        listing_put_share(listing, &entry->share);
    else
        listing_put_blank(listing);
    fprintf(listing->out, "%7" PRIx64 ":  ", entry->instruction->address);
    put_plain(listing->out, entry->instruction->text);
    put_target(code, entry->instruction);
    putc('\n', listing->out);
}

static int put_entries(const struct code *code, const struct share *unplaced)
{
    const struct listing *listing = code->listing;
    bool has_lines = false, has_unknown = false;

    vec_for_each(entry, &code->entries) {
        has_lines |= entry->source.line != 0;
        has_unknown |= entry->instruction->kind == INSTRUCTION_UNKNOWN;
    }
    listing_put_heading(listing);
    putc('\n', listing->out);
    listing_put_titles(listing);
    fputs(has_lines ? "Source lines, and their instructions\n" : "Instructions\n", listing->out);
    vec_for_each(entry, &code->entries) {
        bool is_first = entry == code->entries.items;

        if (!is_first && !is_adjacent(entry))
            putc('\n', listing->out);
        if (entry->source.line && (is_first || !continues_line(entry)) &&
            put_source_line(code, entry))
            return -ENOMEM;
        put_instruction(code, entry, has_lines);
    }
    if (unplaced->total.samples) {
        putc('\n', listing->out);
        listing_put_share(listing, unplaced);
        fputs("at addresses outside the code that could be found\n", listing->out);
    }
    if (!has_unknown)
        return 0;
    return notices_add_text(
        listing->notices,
        "some bytes of %.200s are data, or instructions that this Capstone does not "
        "know; what follows them may be misread up to the next sampled address",
        subject_name(listing->subject));
}

static int open_code(struct code *code, struct error *error)
{
    const struct subject *subject = code->listing->subject;
    const struct module_info *info = subject_module(subject);
    const char *module = catalog_text(subject->catalog, info->name);
    bool has_vmlinux = info->kind == MODULE_KERNEL && info->build_id;
    struct error why;

    if (!has_vmlinux &&
        ((info->kind != MODULE_PROGRAM && info->kind != MODULE_LIBRARY) || module[0] == '['))
        return error_set(error, ENOENT,
                         "cannot show the instructions of %.200s: no file holds the code of %s, "
                         "and a recording keeps none",
                         subject_name(subject), module);

    int result = listing_open_binary(code->listing, &why);
    if (result == -ENOENT && has_vmlinux)
        return error_set(
            error, ENOENT,
            "cannot show the instructions of %.200s without the kernel's vmlinux; give "
            "its directory with --debug-dir: build id %s",
            subject_name(subject), catalog_text(subject->catalog, info->build_id));
    if (result)
        return error_set(error, -result, "cannot show the instructions of %.200s: %s",
                         subject_name(subject), why.message);
    result = decode_sites(code, error);
    if (!result && !code->instructions.count)
        return error_set(error, ENOENT,
                         "cannot tell where %.200s begins and ends in %s; give its unstripped "
                         "build with --symfs or --debug-dir",
                         subject_name(subject), module);
    return result;
}

int write_code_listing(struct listing *listing, struct error *error)
{
    struct code code = {.listing = listing, .lines = catalog_new()};
    struct share unplaced = {0};
    int result = open_code(&code, error);

    if (!result)
        result = look_up_lines(&code, error);
    if (!result && (weigh_instructions(&code, &unplaced) || put_entries(&code, &unplaced)))
        result = error_no_memory(error);
    catalog_free(code.lines);
    vec_free(&code.entries);
    vec_free(&code.instructions);
    return result;
}

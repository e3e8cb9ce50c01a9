/* The function's own lines, with inlined code charged to its call; then the inlined functions. */
#include <inttypes.h>

#include "profiler/annotate/listing.h"
#include "profiler/model/text.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

#define CONTEXT_LINES 2
#define LONGEST_OWN_GAP 200
#define LONGEST_INLINED_GAP 8
#define LIGHTEST_INLINED 0.01
#define MANY_SECTIONS 8
#define NAME_COLUMNS 100

struct weighed_line {
    uint32_t function;
    string_id file;
    uint32_t number;
    uint32_t site;
    struct share share;
    struct share direct; /* without the code inlined at this line */
};

/* One function's lines in one file. */
struct source_section {
    const struct weighed_line *lines;
    size_t count;
    struct share share, direct;
    bool is_inlined;
};

typedef VEC(struct weighed_line) line_list;
typedef VEC(struct source_section) section_list;

static int compare_places(const struct weighed_line *a, const struct weighed_line *b)
{
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->file != b->file ? COMPARE(a->file, b->file) : COMPARE(a->number, b->number);
}

static int compare_lines(const void *left, const void *right)
{
    const struct weighed_line *a = left, *b = right;
    int order = compare_places(a, b);

    return order ? order : COMPARE(a->site, b->site);
}

/* Inlined recursion puts one site on one line more than once. It counts once. */
static void merge_lines(line_list *lines)
{
    size_t kept = 0;

    vec_sort(lines, compare_lines);
    vec_for_each(line, lines) {
        struct weighed_line *previous = kept ? &lines->items[kept - 1] : NULL;

        if (!previous || compare_places(previous, line)) {
            lines->items[kept++] = *line;
        } else if (previous->site != line->site) {
            share_add(&previous->share, &line->share);
            share_add(&previous->direct, &line->direct);
            previous->site = line->site;
        }
    }
    lines->count = kept;
}

/* Of the function's own frames only the outermost counts, so that its lines add up to 100%. */
static int weigh_lines(const struct subject *subject, line_list *lines, struct share *lineless)
{
    const struct catalog *catalog = subject->catalog;

    for (uint32_t id = 0; id < subject->sites.count; id++) {
        const struct sampled_address *site = &subject->sites.items[id];
        const struct location *location = site_location(subject, site);
        uint32_t count = frames_within(catalog, location, subject_name(subject));
        bool has_line = false;

        for (uint32_t i = 0; i < count; i++) {
            const struct source_frame *frame =
                &catalog->source_frames.items[location->first_source_frame + i];
            struct weighed_line line = {frame->function, frame->file, frame->line, id,
                                        .share = site->share};

            if (i == 0)
                line.direct = site->share;
            has_line = frame->line && frame->file;
            if (has_line && (i + 1 == count || frame->function != subject->function) &&
                vec_push(lines, line))
                return -ENOMEM;
        }
        if (!has_line)
            share_add(lineless, &site->share);
    }
    merge_lines(lines);
    return 0;
}

static int compare_sections(const void *left, const void *right)
{
    const struct source_section *a = left, *b = right;

    if (a->is_inlined != b->is_inlined)
        return COMPARE(a->is_inlined, b->is_inlined);
    if (a->share.total.weight != b->share.total.weight)
        return COMPARE(b->share.total.weight, a->share.total.weight);
    return COMPARE(a->lines, b->lines);
}

static int find_sections(const struct subject *subject, const line_list *lines,
                         section_list *sections)
{
    vec_for_each(line, lines) {
        struct source_section fresh = {line, .is_inlined = line->function != subject->function};

        if ((line == lines->items || line->function != line[-1].function ||
             line->file != line[-1].file) &&
            vec_push(sections, fresh))
            return -ENOMEM;
        sections->items[sections->count - 1].count++;
        share_add(&sections->items[sections->count - 1].share, &line->share);
        share_add(&sections->items[sections->count - 1].direct, &line->direct);
    }
    vec_sort(sections, compare_sections);
    return 0;
}

static void put_line(const struct listing *listing, const struct source_file *file, uint32_t number,
                     const struct share *share)
{
    listing_put_share(listing, share);
    fprintf(listing->out, "%5" PRIu32, number);
    listing_put_source(listing, source_line(file, number));
}

/* The lines from `first` up to `end`, which have no weight. A long run loses its middle. */
static void put_idle_lines(const struct listing *listing, const struct source_file *file,
                           uint64_t first, uint64_t end, uint32_t longest)
{
    for (uint64_t number = first; number < end && number <= file->lines.count; number++) {
        if (end - first > longest && number == first + CONTEXT_LINES) {
            listing_put_blank(listing);
            fputs("  ...\n", listing->out);
            number = end - CONTEXT_LINES - 1;
        } else {
            put_line(listing, file, (uint32_t)number, &(struct share){0});
        }
    }
}

static int put_section(const struct listing *listing, const struct source_section *section)
{
    const struct catalog *catalog = listing->subject->catalog;
    const struct weighed_line *lines = section->lines;
    const char *name = catalog_function_name(catalog, lines->function);
    uint32_t first = lines->number, last = lines[section->count - 1].number;
    uint32_t longest = section->is_inlined ? LONGEST_INLINED_GAP : LONGEST_OWN_GAP;
    const struct source_file *file =
        listing_source(listing, catalog_text(catalog, lines->file), last);

    if (!file)
        return -ENOMEM;
    if (!source_find_definition(file, name, &first, &last)) {
        first = first > CONTEXT_LINES ? first - CONTEXT_LINES : 1;
        last = last < file->lines.count ? last + CONTEXT_LINES : last;
    }
    putc('\n', listing->out);
    if (section->is_inlined) {
        struct buffer room = {0};

        fprintf(listing->out, "Inlined: %s\n", fit_name(&room, name, NAME_COLUMNS));
        buffer_free(&room);
    }
    listing_put_titles(listing);
    fputs(" Line  ", listing->out);
    put_plain(listing->out, file->path);
    putc('\n', listing->out);

    uint64_t next = first;
    for (size_t i = 0; i < section->count; i++) {
        put_idle_lines(listing, file, next, lines[i].number, longest);
        put_line(listing, file, lines[i].number, &lines[i].share);
        next = (uint64_t)lines[i].number + 1;
    }
    put_idle_lines(listing, file, next, (uint64_t)last + 1, longest);
    return 0;
}

static bool is_notable(const struct cost *part, const struct cost *whole)
{
    return part->weight && (double)part->weight >= LIGHTEST_INLINED * (double)whole->weight;
}

static int put_sections(const struct listing *listing, const section_list *sections,
                        const struct share *lineless)
{
    const struct share *whole = &listing->subject->share;
    size_t left_out = 0;

    listing_put_heading(listing);
    vec_for_each(section, sections) {
        /* Templates bring dozens of functions that only pass a call on. */
        const struct share *share =
            sections->count > MANY_SECTIONS ? &section->direct : &section->share;

        if (section->is_inlined && !is_notable(&share->self, &whole->self) &&
            !is_notable(&share->total, &whole->total))
            left_out++;
        else if (put_section(listing, section))
            return -ENOMEM;
    }
    if (lineless->total.samples) {
        putc('\n', listing->out);
        listing_put_share(listing, lineless);
        fprintf(listing->out, "at addresses with no line%s\n",
                listing->module ? "; --asm shows them" : "");
    }
    if (left_out)
        fprintf(listing->out, "\nCounted only where called: %s with under 1%% of their own\n",
                text_amount((double)left_out, "inlined functions").text);
    return 0;
}

/* The lines need no binary, but a rebuilt one suggests that the source has changed too. */
static int check_binary(struct listing *listing)
{
    struct error why;
    int result = listing_open_binary(listing, &why);

    if (result != -ENOENT)
        return result;
    return notices_add_text(listing->notices, "the source may have changed, as %s", why.message);
}

static int explain_missing_lines(const struct subject *subject, struct error *error)
{
    const struct module_info *module = subject_module(subject);
    bool has_file = module->kind == MODULE_PROGRAM || module->kind == MODULE_LIBRARY;

    if (module->kind == MODULE_KERNEL && module->build_id)
        return error_set(error, ENOENT,
                         "the recording has no source lines for %.200s; give the directory of the "
                         "kernel's vmlinux, with debug information, with --debug-dir: build id %s",
                         subject_name(subject), catalog_text(subject->catalog, module->build_id));
    if (module->kind == MODULE_JIT)
        return error_set(error, ENOENT,
                         "the recording has no source lines for %.200s: generated code has them "
                         "only from a jitdump file, such as 'node --perf-prof' writes for "
                         "optimised functions",
                         subject_name(subject));
    return error_set(error, ENOENT, "the recording has no source lines for %.200s in %s; %s",
                     subject_name(subject), catalog_text(subject->catalog, module->name),
                     has_file ? "build it with -g, give its debug file with --debug-dir, or see "
                                "its instructions with --asm"
                              : "only code from a program or a library can be annotated");
}

int write_source_listing(struct listing *listing, struct error *error)
{
    line_list lines = {0};
    section_list sections = {0};
    struct share lineless = {0};
    int result = weigh_lines(listing->subject, &lines, &lineless);

    if (!result && !lines.count)
        result = explain_missing_lines(listing->subject, error);
    else if (result || find_sections(listing->subject, &lines, &sections) ||
             check_binary(listing) || put_sections(listing, &sections, &lineless))
        result = error_no_memory(error);
    vec_free(&sections);
    vec_free(&lines);
    return result;
}

#include "profiler/annotate/listing.h"

#include "profiler/model/timestamp.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"
#include "profiler/resolve/namer.h"
#include "symbolize/elf/files.h"

#define HOT_PERCENT 10
#define TAB_COLUMNS 8
#define MAX_SOURCE_COLUMNS 400

static bool shows_total(const struct listing *listing)
{
    return listing->subject->share.total.samples > listing->subject->share.self.samples;
}

static void put_sum(const struct listing *listing, const char *title, const struct cost *cost)
{
    const struct view_event *event = listing->event;

    fprintf(listing->out, "  %s", title);
    put_plain(listing->out, text_amount((double)cost->weight, event->unit).text);
    fprintf(listing->out, " in %s, %s of ", text_amount((double)cost->samples, "samples").text,
            text_percent((double)cost->weight, (double)event->total.weight).text);
    put_plain(listing->out, event->name);
    putc('\n', listing->out);
}

void listing_put_heading(const struct listing *listing)
{
    const struct subject *subject = listing->subject;

    fputs(listing->follows_another ? "\n\n" : "", listing->out);
    put_styled(listing->out, listing->color ? STYLE_BOLD : NULL, subject_name(subject));
    fputs(" in ", listing->out);
    put_plain(listing->out, catalog_text(subject->catalog, subject_module(subject)->name));
    putc('\n', listing->out);
    put_sum(listing, "Self, with inlined code:  ", &subject->share.self);
    if (shows_total(listing))
        put_sum(listing, "Total, with its callees:  ", &subject->share.total);
}

void listing_put_titles(const struct listing *listing)
{
    fputs(shows_total(listing) ? "  Self   Total  " : "  Self  ", listing->out);
}

void listing_put_blank(const struct listing *listing)
{
    fprintf(listing->out, "%*s", shows_total(listing) ? 16 : 8, "");
}

static void put_percent(const struct listing *listing, uint64_t part, uint64_t whole)
{
    double percent = part ? 100 * (double)part / (double)whole : 0;
    const char *style = percent >= HOT_PERCENT ? STYLE_BOLD ";" STYLE_RED : NULL;
    char text[16];

    snprintf(text, sizeof(text), "%5.1f%%  ", percent);
    put_styled(listing->out, !listing->color ? NULL : part ? style : STYLE_FAINT, text);
}

void listing_put_share(const struct listing *listing, const struct share *share)
{
    const struct share *whole = &listing->subject->share;

    put_percent(listing, share->self.weight, whole->self.weight);
    if (shows_total(listing))
        put_percent(listing, share->total.weight, whole->total.weight);
}

void listing_put_source(const struct listing *listing, const char *text)
{
    fputs(*text ? "  " : "", listing->out);
    for (int column = 0; *text && column < MAX_SOURCE_COLUMNS;) {
        int width = *text == '\t' ? TAB_COLUMNS - column % TAB_COLUMNS : 1;
        char bytes[4];
        size_t size = text_encode(text_next(&text), bytes);

        fprintf(listing->out, "%*s%.*s", width - 1, "", (int)size, bytes);
        column += width;
    }
    fputs(*text ? "...\n" : "\n", listing->out);
}

const struct source_file *listing_source(const struct listing *listing, const char *path,
                                         uint32_t line)
{
    const struct source_file *file = sources_get(listing->sources, path, listing->built);

    if (file && file->lines.count && line > file->lines.count &&
        notices_add_text(
            listing->notices,
            "the source %s is too short to be the one that was compiled; name the right "
            "tree with --source-dir",
            path))
        return NULL;
    return file;
}

int listing_open_binary(struct listing *listing, struct error *error)
{
    const struct catalog *catalog = listing->subject->catalog;
    const char *path = catalog_text(catalog, subject_module(listing->subject)->path);
    uint32_t id = catalog->functions.items[listing->subject->function].module;
    uint64_t started = recording_clock_of(catalog).start;
    struct stat status;

    listing->built = started ? started - started % NS_PER_SECOND + NS_PER_SECOND : UINT64_MAX;
    if (subject_module(listing->subject)->kind == MODULE_PYTHON ||
        subject_module(listing->subject)->kind == MODULE_JIT)
        return 0; /* its source is all there is */
    listing->module = namer_reopen(listing->modules, catalog, id);
    if (!listing->module)
        return error_no_memory(error);

    const char *problem = module_problem(listing->module);
    if (!module_elf(listing->module))
        return error_set(error, ENOENT,
                         "the binary %.200s is missing or does not match (%.*s); give the recorded "
                         "build with --symfs or --debug-dir",
                         path, (int)strcspn(problem, ";"), problem);
    if (stat(path, &status) == 0 && timespec_ns(status.st_mtim) < listing->built)
        listing->built = timespec_ns(status.st_mtim);
    return 0;
}

#include "profiler/output/live_text.h"

#include "internal/clock.h"
#include "profiler/analysis/call_tree.h"
#include "profiler/model/text.h"
#include "profiler/output/terminal.h"

#define MODULE_COLUMNS 18
#define SAMPLES_WORTH_JUDGING 100

static void describe_rate(const struct live_profile *profile, uint32_t event, struct buffer *line)
{
    const char *unit = catalog_text(profile->catalog, profile->catalog->events.items[event].unit);
    const struct live_event *live = &profile->events.items[event];
    double seconds = profile->span > 0 ? profile->span / (double)NS_PER_SECOND : 1;
    double scale = event_scale(&profile->catalog->events.items[event]);

    if (strcmp(unit, "nanoseconds") == 0)
        buffer_printf(line, "%.2f CPUs busy",
                      live->weight * scale / (double)NS_PER_SECOND / seconds);
    else
        buffer_printf(line, "%s/s", text_amount(live->weight * scale / seconds, unit).text);
    buffer_printf(line, ", %s/s", text_amount(live->samples / seconds, "samples").text);
}

void live_describe_event(const struct live_profile *profile, uint32_t event, struct buffer *line)
{
    const struct event_info *info = &profile->catalog->events.items[event];
    const struct sample_quality *quality = &profile->events.items[event].quality;

    text_append_plain(line, catalog_text(profile->catalog, info->name));
    buffer_append_text(line, ": ");
    describe_rate(profile, event, line);
    buffer_printf(line, ", %s lost", text_count(info->totals.lost).text);
    if (quality->unwound.samples)
        buffer_printf(line, ", %s whole stacks",
                      text_percent(sample_quality_whole_share(quality), 1).text);
}

static const char *current_line(struct buffer *text)
{
    const char *all = buffer_text(text);
    const char *newline = memrchr(all, '\n', text->size);

    return newline ? newline + 1 : all;
}

static void describe_code(const struct catalog *catalog, uint32_t id, size_t columns,
                          struct buffer *line)
{
    const struct function *function = &catalog->functions.items[id];
    const char *module = catalog_text(catalog, catalog->modules.items[function->module].name);
    struct buffer room = {0};

    module = fit_name(&room, module, MODULE_COLUMNS);
    buffer_printf(line, "%s%*s  ", module, MODULE_COLUMNS - (int)display_width(module), "");

    size_t used = display_width(current_line(line));
    buffer_append_text(line, fit_name(&room, catalog_text(catalog, function->name),
                                      columns > used ? columns - used : 0));
    line->failed |= buffer_finish(&room) != 0;
}

void live_describe_function(const struct catalog *catalog, const struct live_row *row, double whole,
                            size_t columns, struct buffer *line)
{
    buffer_printf(line, "%5.1f%%  %5.1f%%  ", 100 * row->self / whole, 100 * row->total / whole);
    describe_code(catalog, row->function, columns, line);
}

void live_describe_caller(const struct catalog *catalog, const struct live_row *row, double whole,
                          size_t columns, struct buffer *line)
{
    buffer_printf(line, "%5.1f%%  ", 100 * row->total / whole);
    if (row->function == NO_ID)
        buffer_printf(line, "%*s  " MARKER_TRUNCATED, MODULE_COLUMNS, "");
    else
        describe_code(catalog, row->function, columns, line);
}

int live_gather_notices(const struct live_profile *profile, bool is_final, struct notices *notices)
{
    if (notices_add_all(notices, &profile->catalog->notices))
        return -ENOMEM;
    for (uint32_t event = 0; event < profile->events.count; event++) {
        const struct sample_quality *quality = &profile->events.items[event].quality;

        if ((is_final || quality->shown.samples >= SAMPLES_WORTH_JUDGING) &&
            sample_quality_explain(quality, profile->catalog, event, notices))
            return -ENOMEM;
    }
    return 0;
}

int write_live_snapshot(FILE *out, const struct live_profile *profile, uint64_t elapsed,
                        size_t limit)
{
    struct buffer text = {0};
    live_rows rows = {0};
    int result = 0;

    for (uint32_t id = 0; !result && id < profile->events.count; id++) {
        const struct live_event *event = &profile->events.items[id];

        result = live_functions(event, false, &rows);
        buffer_printf(&text, "[%.1f s] ", (double)elapsed / (double)NS_PER_SECOND);
        live_describe_event(profile, id, &text);
        buffer_printf(&text, "\n%s\n", rows.count ? LIVE_FUNCTION_COLUMNS : "  no samples");
        for (size_t i = 0; i < rows.count && i < limit; i++) {
            live_describe_function(profile->catalog, &rows.items[i], event->weight, SIZE_MAX,
                                   &text);
            buffer_append_text(&text, "\n");
        }
        if (rows.count > limit)
            buffer_printf(&text, "  and %s more\n", text_count(rows.count - limit).text);
        buffer_append_text(&text, "\n");
    }
    if (!result && !text.failed)
        fputs(buffer_text(&text), out);
    vec_free(&rows);
    return result | buffer_finish(&text);
}

/* The report for scripts. Its keys are a promise: docs/reports.md lists them. */
#include <inttypes.h>

#include "internal/clock.h"
#include "profiler/output/escape.h"
#include "profiler/output/output.h"
#include "profiler/output/process_list.h"

static void put_marks(FILE *out, const struct catalog *catalog)
{
    bool has_any = false;

    vec_for_each(mark, &catalog->marks) {
        if (mark->kind != MARK_TEXT)
            continue;
        fprintf(out, "%s{\"time\": %.9f", has_any ? ", " : ", \"marks\": [",
                (double)mark->time / (double)NS_PER_SECOND);
        put_json_after(out, ", \"text\": ", catalog_text(catalog, mark->text));
        putc('}', out);
        has_any = true;
    }
    if (has_any)
        putc(']', out);
}

static void put_recording(FILE *out, const struct catalog *catalog)
{
    fprintf(out, "{\"duration\": %.9g", (double)catalog->duration / (double)NS_PER_SECOND);
    if (catalog->paused)
        fprintf(out, ", \"paused\": %.9g", (double)catalog->paused / (double)NS_PER_SECOND);
    put_marks(out, catalog);
    vec_for_each(fact, &catalog->facts) {
        put_json_after(out, ", ", catalog_text(catalog, fact->key));
        put_json_after(out, ": ", catalog_text(catalog, fact->value));
    }
    putc('}', out);
}

static void put_stack_counts(FILE *out, const struct catalog *catalog,
                             const struct sample_quality *quality)
{
    fprintf(out,
            "{\"whole\": %" PRIu64 ", \"not_recorded\": %" PRIu64 ", \"by_frame_pointer\": %" PRIu64
            ", \"by_joining\": %" PRIu64 ", \"by_instructions\": %" PRIu64 ", \"truncated\": [",
            quality->ends[STACK_WHOLE], quality->ends[STACK_NOT_RECORDED],
            quality->by_frame_pointer, quality->by_joining, quality->by_instructions);
    vec_for_each(truncation, &quality->truncations) {
        fprintf(out, "%s{\"reason\": \"%s\", \"module\": ",
                truncation == quality->truncations.items ? "" : ", ",
                stack_end_name(truncation->end));
        put_json_string(out,
                        catalog_text(catalog, catalog->modules.items[truncation->module].name));
        fprintf(out, ", \"samples\": %" PRIu64 "}", truncation->samples);
    }
    fputs("]}", out);
}

static void put_function(FILE *out, const struct call_tree *tree, const struct hot_entry *entry)
{
    const struct tree_frame *frame = &tree->frames.items[entry->frame];
    const struct tree_cost *cost = &entry->cost;

    put_json_after(out, "{\"name\": ", frame->name);
    put_json_after(out, ", \"module\": ", frame->module);
    if (frame->group)
        put_json_after(out, ", \"group\": ", tree->frames.items[frame->group - 1].name);
    if (frame->line) {
        put_json_after(out, ", \"file\": ", frame->file);
        fprintf(out, ", \"line\": %u", frame->line);
    }
    fprintf(out, ", \"self\": %" PRIu64 ", \"total\": %" PRIu64 ", \"samples\": %" PRIu64 "}",
            cost->self.weight, cost->total.weight, cost->self.samples);
}

static int put_functions(FILE *out, const struct view *view, const struct view_event *event)
{
    hot_table table = {0};
    int result = view_hot_table(view, event, &table);

    putc('[', out);
    vec_for_each(entry, &table) {
        fputs(entry == table.items ? "\n    " : ",\n    ", out);
        put_function(out, &view->tree, entry);
    }
    putc(']', out);
    vec_free(&table);
    return result;
}

static int put_event(FILE *out, const struct view *view, const struct view_event *event)
{
    const struct event_info *source = &view->catalog->events.items[event->source];
    const struct cost *preempted = &event->quality.preempted;

    put_json_after(out, "{\"name\": ", event->name);
    put_json_after(out, ", \"unit\": ", event->unit);
    fprintf(out,
            ", \"samples\": %" PRIu64 ", \"total\": %" PRIu64 ", \"lost\": %" PRIu64
            ", \"throttled\": %" PRIu64 ",\n   \"whole_stacks\": %.9g, \"coverage\": ",
            event->total.samples, event->total.weight, event->lost, source->totals.throttled,
            sample_quality_whole_share(&event->quality));
    fprintf(out, event->coverage < 0 ? "null" : "%.9g", event->coverage);
    if (source->totals.times.enabled || source->totals.times.uncovered)
        fprintf(out,
                ",\n   \"scale\": %.9g, \"time_enabled\": %" PRIu64 ", \"time_running\": %" PRIu64
                ", \"time_uncovered\": %" PRIu64,
                event_scale(source), source->totals.times.enabled, source->totals.times.running,
                source->totals.times.uncovered);
    if (view_event_has_waits(view, event))
        fprintf(out, ", \"preempted\": %" PRIu64,
                view->options.count_samples ? preempted->samples : preempted->weight);
    fputs(",\n   \"stacks\": ", out);
    put_stack_counts(out, view->catalog, &event->quality);
    fputs(",\n   \"functions\": ", out);

    int result = put_functions(out, view, event);
    putc('}', out);
    return result;
}

static void put_topic(FILE *out, const char *key, const struct catalog *catalog,
                      enum notice_topic topic)
{
    const char *lead = "";

    fprintf(out, ",\n \"%s\": [", key);
    vec_for_each(notice, &catalog->notices.list) {
        if (notice->topic == topic) {
            put_json_after(out, lead, notice->text);
            lead = ", ";
        }
    }
    putc(']', out);
}

int write_json(FILE *out, const struct view *view, const struct output_options *options)
{
    (void)options;
    fprintf(out,
            "{\"complete\": %s,\n \"recording\": ", view->catalog->incomplete ? "false" : "true");
    put_recording(out, view->catalog);
    fputs(",\n \"warnings\": ", out);
    put_json_notices(out, &view->notices);
    put_topic(out, "machine_limits", view->catalog, TOPIC_MACHINE);
    put_topic(out, "notes", view->catalog, TOPIC_MINOR);
    if (put_json_processes(out, view, false))
        return -ENOMEM;
    fputs(",\n \"events\": [", out);
    vec_for_each(event, &view->events) {
        fputs(event == view->events.items ? "\n  " : ",\n  ", out);
        if (put_event(out, view, event))
            return -ENOMEM;
    }
    fputs("]}\n", out);
    return 0;
}

/*
 * speedscope's own format, with a sampled profile for each thread. Its time axis is the running sum
 * of the weights, so where weights are times, an empty stack fills each gap between samples.
 */
#include <inttypes.h>
#include <stddef.h>

#include "profiler/analysis/full_stacks.h"
#include "profiler/analysis/timeline.h"
#include "profiler/output/escape.h"
#include "profiler/output/output.h"
#include "profiler/output/process_list.h"

struct speedscope {
    FILE *out;
    const struct view *view;
    bool weighs_time;
    struct process_list processes;
    struct buffer weights, name;
    struct buffer reversed; /* one stack's text, from its end */
};

static void put_frames(FILE *out, const struct call_tree *tree)
{
    fputs(",\n\"shared\":{\"frames\":[", out);
    vec_for_each(frame, &tree->frames) {
        put_json_after(out,
                       frame == tree->frames.items ? "{\"name\":" : ",\n{\"name\":", frame->name);
        if (*frame->module)
            put_json_after(out, ",\"file\":", frame->line ? frame->file : frame->module);
        if (frame->line)
            fprintf(out, ",\"line\":%" PRIu32, frame->line);
        putc('}', out);
    }
    fputs("]}", out);
}

/* NO_ID is the empty stack. The root is left out, since the profile is named after its thread. */
static int put_sample(struct speedscope *writer, uint32_t node, uint64_t weight)
{
    const struct tree_node *nodes = writer->view->tree.nodes.items;
    struct buffer *text = &writer->reversed;

    /* A walk meets the innermost frame first, and division the last digit. */
    for (text->size = 0; node != NO_ID && nodes[node].parent != NO_ID; node = nodes[node].parent) {
        uint8_t *at = buffer_room(text, sizeof(",4294967295"));
        uint32_t frame = nodes[node].frame;

        if (!at)
            return -ENOMEM;
        if (text->size)
            *at++ = ',';
        do
            *at++ = (uint8_t)('0' + frame % 10);
        while (frame /= 10);
        text->size = (size_t)(at - text->bytes);
    }
    fputs(writer->weights.size ? ",\n[" : "[", writer->out);
    for (size_t i = text->size; i--;)
        putc_unlocked(text->bytes[i], writer->out);
    putc(']', writer->out);
    buffer_printf(&writer->weights, "%s%" PRIu64, writer->weights.size ? "," : "", weight);
    return writer->weights.failed ? -ENOMEM : 0;
}

/* A clock's sample stands for the period before it. A gap under one period is only jitter. */
static uint64_t gap_before(const struct speedscope *writer, const struct timed_row *sample,
                           uint64_t now)
{
    uint64_t gap = sample->time > now ? sample->time - now : 0;

    if (!writer->weighs_time || timed_row_is_wait(writer->view, sample))
        return writer->weighs_time ? gap : 0;
    return gap / 2 >= sample->weight ? gap - sample->weight : 0;
}

static int put_thread(struct speedscope *writer, const struct timed_row *first,
                      const struct timed_row *end)
{
    const struct thread_info *thread = timed_row_thread(writer->view, end - 1);
    const struct process_row *process = process_list_find(&writer->processes, thread);
    uint64_t now = 0;

    writer->name.size = writer->weights.size = 0;
    buffer_append_text(&writer->name, catalog_text(writer->view->catalog, thread->name));
    process_append_hint(&writer->name, process);
    buffer_printf(&writer->name, " (tid %" PRId32 ")", thread->tid);
    put_json_after(writer->out, "{\"type\":\"sampled\",\"name\":", buffer_text(&writer->name));
    if (process) {
        fputs(",\"process\":{", writer->out);
        put_json_process(writer->out, writer->view->catalog, &process->info);
        putc('}', writer->out);
    }
    fprintf(writer->out, ",\"unit\":\"%s\",\"samples\":[",
            writer->weighs_time ? "nanoseconds" : "none");
    for (const struct timed_row *sample = first; sample < end; sample++) {
        uint64_t gap = gap_before(writer, sample, now);

        if ((gap && put_sample(writer, NO_ID, gap)) ||
            put_sample(writer, sample->row.node, sample->weight))
            return -ENOMEM;
        now += gap + sample->weight;
    }
    fprintf(writer->out, "],\n\"weights\":[%s],\"startValue\":0,\"endValue\":%" PRIu64 "}",
            buffer_text(&writer->weights), now);
    return 0;
}

/* The viewer opens on the thread with the most samples. */
static int put_profiles(struct speedscope *writer, const timeline *samples)
{
    size_t count = 0, busiest = 0;
    ptrdiff_t most = 0;

    fputs(",\n\"profiles\":[", writer->out);
    for (size_t at = 0; at < samples->count; count++) {
        const struct timed_row *first = &samples->items[at],
                               *end = timeline_end_of_thread(samples, first);

        fputs(count ? ",\n" : "", writer->out);
        if (put_thread(writer, first, end))
            return -ENOMEM;
        if (end - first > most) {
            most = end - first;
            busiest = count;
        }
        at += (size_t)(end - first);
    }
    fprintf(writer->out, "],\"activeProfileIndex\":%zu}\n", busiest);
    return 0;
}

int check_speedscope(const struct view *view, struct error *error)
{
    struct stack_spelling spelling = {.for_each_sample = true};

    return full_stacks_check_view(view, spelling, "speedscope", error);
}

int write_speedscope(FILE *out, const struct view *view, const struct output_options *options)
{
    const struct view_event *event = view->events.items;
    struct speedscope writer = {
        .out = out, .view = view, .weighs_time = strcmp(event->unit, "nanoseconds") == 0};
    timeline samples = {0};
    int result =
        view_timeline(view, true, &samples) | process_list_fill(&writer.processes, view, true);

    (void)options;
    buffer_printf(&writer.name, "%s: %s", event->name, catalog_fact(view->catalog, "command"));
    put_json_after(out,
                   "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                   "\"exporter\":\"pmcprof@" PMCPROF_VERSION "\",\"name\":",
                   buffer_text(&writer.name));
    fputs(",\n\"warnings\":", out);
    put_json_notices(out, &view->notices);
    put_frames(out, &view->tree);
    if (!result)
        result = put_profiles(&writer, &samples);
    vec_free(&samples);
    process_list_free(&writer.processes);
    buffer_free(&writer.reversed);
    return result | buffer_finish(&writer.weights) | buffer_finish(&writer.name);
}

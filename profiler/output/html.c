/* The viewer: one page with its style, its script and the data that viewer/profile.mjs reads. */
#include <inttypes.h>
#include <zlib.h>

#include "profiler/model/text.h"
#include "profiler/output/escape.h"
#include "profiler/output/process_list.h"
#include "profiler/output/summary.h"
#include "profiler/output/viewer/line_tree.h"

/* From viewer/, by cmake/embed.cmake. */
extern const char viewer_style[], viewer_body[], viewer_script[];

#define LARGEST_PLAIN_TABLE (128 << 10)
/* Higher levels take far longer over these numbers, and gain little. */
#define PACKING_LEVEL 4
/* Lines of source shown on each side of one with samples. */
#define CONTEXT_LINES 2
/* The page keeps arrays by time bucket, so a mark stretches the axis only this far. */
#define MAX_MARKED_SLOTS (1 << 18)

/* The time buckets that hold samples. */
struct time_span {
    uint64_t first, last;
};

static void put_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < size; at += 3) {
        size_t count = size - at < 3 ? size - at : 3;
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void put_table(FILE *out, const char *key, const uint8_t *bytes, size_t size)
{
    fprintf(out, "{\"%s\":\"", key);
    put_base64(out, bytes, size);
    fputs("\"}", out);
}

static int put_deflated(FILE *out, const struct buffer *numbers)
{
    uLongf size = compressBound(numbers->size);
    uint8_t *packed = malloc(size);
    bool is_packed =
        packed && compress2(packed, &size, numbers->bytes, numbers->size, PACKING_LEVEL) == Z_OK;

    if (is_packed)
        put_table(out, "deflated", packed, size);
    free(packed);
    return is_packed ? 0 : -ENOMEM;
}

/*
 * Writes the buffer and frees it. A browser inflates only after the page has loaded, too late for
 * a thumbnail or a printout, so a small table stays plain.
 */
static int put_packed(FILE *out, struct buffer *numbers)
{
    int result = 0;

    if (numbers->failed)
        result = -ENOMEM;
    else if (numbers->size > LARGEST_PLAIN_TABLE)
        result = put_deflated(out, numbers);
    else
        put_table(out, "plain", numbers->bytes, numbers->size);
    buffer_free(numbers);
    return result;
}

static void put_pair(FILE *out, bool is_first, const char *key, const char *value)
{
    put_json_after(out, is_first ? "[" : ",[", key);
    put_json_after(out, ",", value);
    putc(']', out);
}

static int put_facts(FILE *out, const struct view *view)
{
    static const char *const keys[] = {"started", "host", "cpu", "kernel"};
    const struct catalog *catalog = view->catalog;
    const char *command = catalog_fact(catalog, "command");
    struct buffer text = {0};

    put_json_after(out, "\"title\":", *command ? command : "profile");
    fputs(",\n\"facts\":[", out);
    put_pair(out, true, "duration", text_amount((double)catalog->duration, "nanoseconds").text);
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++)
        if (*catalog_fact(catalog, keys[i]))
            put_pair(out, false, keys[i], catalog_fact(catalog, keys[i]));
    describe_machine_limits(&text, catalog, "");
    if (text.size)
        put_pair(out, false, "machine", buffer_text(&text));
    text.size = 0;
    describe_filters(&text, view);
    if (text.size)
        put_pair(out, false, "filtered by", buffer_text(&text));
    putc(']', out);
    return buffer_finish(&text);
}

static const char *frame_kind(const struct tree_frame *frame)
{
    static const char *const roles[] = {
        [ROLE_ROOT] = "thread",
        [ROLE_TRUNCATED] = "truncated",
        [ROLE_BLOCKED] = "blocked",
        [ROLE_PREEMPTED] = "preempted",
    };
    static const char *const kinds[MODULE_KIND_COUNT] = {
        [MODULE_UNKNOWN] = "unknown", [MODULE_PROGRAM] = "program", [MODULE_LIBRARY] = "library",
        [MODULE_KERNEL] = "kernel",   [MODULE_JIT] = "jit",         [MODULE_PYTHON] = "python",
    };

    return frame->role == ROLE_CODE ? kinds[frame->kind] : roles[frame->role];
}

static void put_frames(FILE *out, const struct call_tree *tree)
{
    fputs(",\n\"frames\":[", out);
    vec_for_each(frame, &tree->frames) {
        put_json_after(out, frame == tree->frames.items ? "[" : ",\n[", frame->name);
        put_json_after(out, ",", frame->module);
        fprintf(out, ",\"%s\"%s]", frame_kind(frame), frame->always_inlined ? ",true" : "");
    }
    putc(']', out);
}

static void put_threads(FILE *out, const struct catalog *catalog)
{
    fputs(",\n\"threads\":[", out);
    vec_for_each(thread, &catalog->threads) {
        fprintf(out, "%s{\"pid\":%" PRId32 ",\"tid\":%" PRId32 ",\"name\":",
                thread == catalog->threads.items ? "" : ",\n", thread->pid, thread->tid);
        put_json_string(out, catalog_text(catalog, thread->name));
        put_json_after(out, ",\"process\":", catalog_text(catalog, thread->process_name));
        putc('}', out);
    }
    putc(']', out);
}

/*
 * For each node: how far back its parent is, its frame, and for a wait how far back the function
 * that waited is. The page's node 0 is a root above the forest, so its nodes are ours plus one.
 */
static int put_nodes(FILE *out, const struct call_tree *tree)
{
    struct buffer numbers = {0};

    buffer_append(&numbers, "\0\0\0", 3);
    for (uint32_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        enum frame_role role = call_tree_frame_of(tree, id)->role;
        bool is_wait = role == ROLE_BLOCKED || role == ROLE_PREEMPTED;

        buffer_varint(&numbers, node->parent == NO_ID ? id + 1 : id - node->parent);
        buffer_varint(&numbers, node->frame);
        buffer_varint(&numbers, is_wait ? id - call_tree_waiter(tree, id) : 0);
    }
    fputs(",\n\"nodes\":", out);
    return put_packed(out, &numbers);
}

static void put_marks(FILE *out, const struct catalog *catalog)
{
    static const char *const kinds[MARK_KIND_COUNT] = {
        [MARK_TEXT] = "text", [MARK_PAUSE] = "pause", [MARK_RESUME] = "resume"};

    fputs(",\n\"marks\":[", out);
    vec_for_each(mark, &catalog->marks) {
        fprintf(out, "%s{\"time\":%" PRIu64 ",\"kind\":\"%s\"",
                mark == catalog->marks.items ? "" : ",\n", mark->time, kinds[mark->kind]);
        put_json_after(out, ",\"text\":", catalog_text(catalog, mark->text));
        putc('}', out);
    }
    putc(']', out);
}

/* Each line's frame, file and number; then for each node how far back its parent is, and its line.
 */
static int put_lines(FILE *out, const struct catalog *catalog, const struct line_tree *tree)
{
    struct buffer lines = {0}, nodes = {0};

    fputs(",\n\"files\":[", out);
    vec_for_each(file, &tree->files)
        put_json_after(out, file == tree->files.items ? "" : ",\n", catalog_text(catalog, *file));
    vec_for_each(line, &tree->lines) {
        buffer_varint(&lines, line->frame);
        buffer_varint(&lines, line->file);
        buffer_varint(&lines, line->number);
    }
    fputs("],\n\"lines\":", out);
    if (put_packed(out, &lines))
        return -ENOMEM;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        buffer_varint(&nodes, id - tree->nodes.items[id].parent);
        buffer_varint(&nodes, tree->nodes.items[id].line);
    }
    fputs(",\n\"lineNodes\":", out);
    return put_packed(out, &nodes);
}

/* The file, number and text of the lines with samples and of their neighbours, each once. */
static int put_source(FILE *out, const struct catalog *catalog, const struct line_tree *tree,
                      struct source_reader *reader)
{
    struct id_map written = {0};
    const char *separator = "";
    int result = 0;

    fputs(",\n\"source\":[", out);
    vec_for_each(line, &tree->lines) {
        const char *path = catalog_text(catalog, tree->files.items[line->file]);
        uint64_t number = line->number > CONTEXT_LINES ? line->number - CONTEXT_LINES : 1;

        for (; !result && number <= (uint64_t)line->number + CONTEXT_LINES; number++) {
            uint64_t key = (uint64_t)line->file << 32 | (uint32_t)number;
            const char *text = NULL;

            if (id_map_get(&written, key) == NO_ID)
                result = reader->read_line(reader, path, (uint32_t)number, &text);
            if (!text)
                continue;
            fprintf(out, "%s[%" PRIu32 ",%" PRIu64, separator, line->file, number);
            put_json_after(out, ",", text);
            putc(']', out);
            separator = ",\n";
            result = id_map_put(&written, key, 0);
        }
    }
    putc(']', out);
    id_map_free(&written);
    return result;
}

static void widen_span(struct time_span *span, uint64_t bucket)
{
    if (bucket < span->first)
        span->first = bucket;
    if (bucket > span->last)
        span->last = bucket;
}

static struct time_span find_time_span(const struct profile *profile)
{
    struct time_span span = {profile->tallies.count ? UINT64_MAX : 0, 0};

    vec_for_each(tally, &profile->tallies)
        widen_span(&span, tally->key.time);
    /* Marks just beyond the samples belong in sight, unless a filter chose the time. */
    if (profile->options.filter)
        return span;
    vec_for_each(mark, &profile->catalog->marks)
        if (mark->time / profile->bucket_width < MAX_MARKED_SLOTS)
            widen_span(&span, mark->time / profile->bucket_width);
    return span;
}

/*
 * For each row: its node, its thread, its time bucket as a step from the previous row's (zigzag),
 * its weight and samples, and its node in the tree of lines.
 */
static int put_event(FILE *out, const struct view *view, const struct view_event *event,
                     const struct time_span *span, const struct line_tree *lines)
{
    struct buffer numbers = {0}, summary = {0};
    uint64_t previous = span->first;

    vec_for_each(row, &event->rows) {
        const struct tally_key *key = &view->profile->tallies.items[row->tally].key;
        struct cost cost = view_row_cost(view, row);

        buffer_varint(&numbers, row->node + 1);
        buffer_varint(&numbers, key->thread);
        buffer_varint(&numbers, key->time >= previous ? 2 * (key->time - previous)
                                                      : 2 * (previous - key->time) - 1);
        buffer_varint(&numbers, cost.weight);
        buffer_varint(&numbers, cost.samples);
        buffer_varint(&numbers, lines->node_by_stack[key->stack]);
        previous = key->time;
    }
    put_json_after(out, "{\"name\":", event->name);
    put_json_after(out, ",\"unit\":", event->unit);
    describe_event(&summary, view, event);
    put_json_after(out, ",\"summary\":", buffer_text(&summary));
    numbers.failed |= buffer_finish(&summary) != 0;
    fprintf(out, ",\"isOffCpu\":%s,\"cells\":",
            view->catalog->events.items[event->source].is_off_cpu ? "true" : "false");

    int result = put_packed(out, &numbers);
    putc('}', out);
    return result;
}

static int put_data(FILE *out, const struct view *view, const struct line_tree *lines,
                    struct source_reader *source)
{
    struct time_span span = find_time_span(view->profile);
    uint64_t step = view->profile->bucket_width;

    putc('{', out);
    /* Reading source may add warnings. */
    if (put_facts(out, view) || (source && put_source(out, view->catalog, lines, source)))
        return -ENOMEM;
    fputs(",\n\"warnings\":", out);
    put_json_notices(out, &view->notices);
    fprintf(out,
            ",\n\"by\":\"%s\",\"time\":{\"start\":%" PRIu64 ",\"step\":%" PRIu64
            ",\"slots\":%" PRIu64 "}",
            grouping_names[view->options.by], span.first * step, step, span.last - span.first + 1);
    put_frames(out, &view->tree);
    put_threads(out, view->catalog);
    put_marks(out, view->catalog);
    if (put_json_processes(out, view, true) || put_nodes(out, &view->tree) ||
        put_lines(out, view->catalog, lines))
        return -ENOMEM;
    fputs(",\n\"events\":[", out);
    vec_for_each(event, &view->events) {
        fputs(event == view->events.items ? "" : ",\n", out);
        if (put_event(out, view, event, &span, lines))
            return -ENOMEM;
    }
    fputs("]}", out);
    return 0;
}

/* The tree of lines keeps apart what the view merges by function. */
int check_html(const struct view *view, struct error *error)
{
    const struct catalog *catalog = view->catalog;
    uint64_t lines = 0;

    if (view->options.no_inline || view->options.by == BY_LINE || view->options.by == BY_MODULE)
        return 0;
    vec_for_each(stack, &catalog->stacks)
        lines += catalog->locations.items[stack->location].source_frame_count;
    if (lines <= view->max_nodes)
        return 0;
    return error_set(error, E2BIG,
                     "with inlined calls, the page's tree of lines is past the limit of %s frames; "
                     "report with --no-inline",
                     text_count(view->max_nodes).text);
}

int write_html(FILE *out, const struct view *view, const struct output_options *options)
{
    struct line_tree lines = {0};

    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
            "<title>pmcprof</title>\n<style>\n%s</style>\n</head>\n<body>\n%s"
            "<script type=\"application/json\" id=\"profile\">",
            viewer_style, viewer_body);

    int result = line_tree_fill(&lines, view);
    if (!result)
        result = put_data(out, view, &lines, options->source);
    line_tree_free(&lines);
    fprintf(out, "</script>\n<script type=\"module\">%s</script>\n</body>\n</html>\n",
            viewer_script);
    return result;
}

/*
 * The Firefox Profiler's "processed" format, the one that has weights. The profiler upgrades every
 * older version as it loads, so this stays at one. There each thread has tables of its own, stored
 * a column at a time, and times are in milliseconds.
 */
#include <inttypes.h>

#include "internal/clock.h"
#include "profiler/analysis/timeline.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/escape.h"
#include "profiler/output/process_list.h"
#include "profiler/output/summary.h"

#define PROCESSED_VERSION 48
#define GECKO_VERSION 29

enum category {
    CATEGORY_OTHER,
    CATEGORY_PROGRAM,
    CATEGORY_LIBRARY,
    CATEGORY_KERNEL,
    CATEGORY_RUNTIME,
    CATEGORY_BLOCKED,
    CATEGORY_PREEMPTED,
    CATEGORY_COUNT,
};

/* One thread's part of the view. Its frames are its functions, and its first strings their names.
 */
struct thread_tables {
    const struct view *view;
    const struct timed_row *samples;
    size_t sample_count;
    struct id_map stacks;  /* from a node */
    struct id_map frames;  /* from a frame of the view */
    struct id_map modules; /* from the hash of a name, to a resource */
    VEC(const char *) module_names;
    VEC(uint32_t) unentered;
};

static double milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)NS_PER_MS;
}

static enum category category_of(const struct tree_frame *frame)
{
    if (frame->role == ROLE_BLOCKED || frame->role == ROLE_PREEMPTED)
        return frame->role == ROLE_BLOCKED ? CATEGORY_BLOCKED : CATEGORY_PREEMPTED;
    switch (frame->kind) {
    case MODULE_UNKNOWN:
        return CATEGORY_OTHER;
    case MODULE_PROGRAM:
        return CATEGORY_PROGRAM;
    case MODULE_LIBRARY:
        return CATEGORY_LIBRARY;
    case MODULE_KERNEL:
        return CATEGORY_KERNEL;
    default:
        return CATEGORY_RUNTIME;
    }
}

static uint64_t module_key(const struct tree_frame *frame)
{
    return hash_bytes(frame->module, strlen(frame->module));
}

/* Gives the key the next number, unless it has one. */
static int enter(struct id_map *map, uint64_t key)
{
    return id_map_get(map, key) != NO_ID ? 0 : id_map_put(map, key, (uint32_t)map->entries.count);
}

static int enter_node(struct thread_tables *tables, uint32_t node)
{
    const struct call_tree *tree = &tables->view->tree;
    const struct tree_frame *frame = call_tree_frame_of(tree, node);

    if (enter(&tables->stacks, node) || enter(&tables->frames, tree->nodes.items[node].frame))
        return -ENOMEM;
    if (!*frame->module || id_map_get(&tables->modules, module_key(frame)) != NO_ID)
        return 0;
    return enter(&tables->modules, module_key(frame))
               ? -ENOMEM
               : vec_push(&tables->module_names, frame->module);
}

/* Callers come before their callees. The root is left out: it is the thread. */
static int enter_stack(struct thread_tables *tables, uint32_t node)
{
    const struct tree_node *nodes = tables->view->tree.nodes.items;

    for (; nodes[node].parent != NO_ID && id_map_get(&tables->stacks, node) == NO_ID;
         node = nodes[node].parent)
        if (vec_push(&tables->unentered, node))
            return -ENOMEM;
    while (tables->unentered.count)
        if (enter_node(tables, tables->unentered.items[--tables->unentered.count]))
            return -ENOMEM;
    return 0;
}

/* Writes a column, whose cell is given by printf arguments in which `i` is the row. */
#define PUT_COLUMN(out, key, count, ...)       \
    do {                                       \
        fputs(",\"" key "\":[", out);          \
        for (size_t i = 0; i < (count); i++) { \
            fputs(i ? "," : "", out);          \
            fprintf(out, __VA_ARGS__);         \
        }                                      \
        putc(']', out);                        \
    } while (0)

/* `keys` has a space after each name. */
static void put_constant_columns(FILE *out, const char *keys, size_t count, const char *value)
{
    for (; *keys; keys = strchr(keys, ' ') + 1) {
        fprintf(out, ",\"%.*s\":[", (int)strcspn(keys, " "), keys);
        for (size_t i = 0; i < count; i++)
            fprintf(out, "%s%s", i ? "," : "", value);
        putc(']', out);
    }
}

static void open_table(FILE *out, const char *name, size_t length)
{
    fprintf(out, "},\n\"%s\":{\"length\":%zu", name, length);
}

static struct figure id_or(uint32_t id, const char *none)
{
    struct figure figure;

    if (id == NO_ID)
        snprintf(figure.text, sizeof(figure.text), "%s", none);
    else
        snprintf(figure.text, sizeof(figure.text), "%" PRIu32, id);
    return figure;
}

static void put_samples(FILE *out, const struct thread_tables *tables)
{
    const struct view *view = tables->view;
    const struct timed_row *samples = tables->samples;
    size_t count = tables->sample_count;
    bool weighs_time = strcmp(view->events.items[0].unit, "nanoseconds") == 0;

    fprintf(out, ",\n\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", count,
            weighs_time ? "tracing-ms" : "samples");
    PUT_COLUMN(out, "stack", count, "%" PRIu32, id_map_get(&tables->stacks, samples[i].row.node));
    PUT_COLUMN(out, "time", count, "%.3f", milliseconds(samples[i].time));
    if (!weighs_time) {
        PUT_COLUMN(out, "weight", count, "%" PRIu64, samples[i].weight);
        return;
    }
    PUT_COLUMN(out, "weight", count, "%.6f", milliseconds(samples[i].weight));
    PUT_COLUMN(out, "threadCPUDelta", count, "%" PRIu64,
               timed_row_is_wait(view, &samples[i]) ? 0 : samples[i].weight);
}

static void put_stacks(FILE *out, const struct thread_tables *tables)
{
    const struct call_tree *tree = &tables->view->tree;
    const struct id_map_entry *stacks = tables->stacks.entries.items;
    size_t count = tables->stacks.entries.count;

    open_table(out, "stackTable", count);
    PUT_COLUMN(
        out, "prefix", count, "%s",
        id_or(id_map_get(&tables->stacks, tree->nodes.items[stacks[i].key].parent), "null").text);
    PUT_COLUMN(out, "frame", count, "%" PRIu32,
               id_map_get(&tables->frames, tree->nodes.items[stacks[i].key].frame));
    PUT_COLUMN(out, "category", count, "%d",
               category_of(call_tree_frame_of(tree, (uint32_t)stacks[i].key)));
    put_constant_columns(out, "subcategory ", count, "0");
}

static const struct tree_frame *frame_at(const struct thread_tables *tables, size_t row)
{
    return &tables->view->tree.frames.items[tables->frames.entries.items[row].key];
}

static void put_frames(FILE *out, const struct thread_tables *tables)
{
    size_t count = tables->frames.entries.count;

    open_table(out, "frameTable", count);
    PUT_COLUMN(out, "func", count, "%zu", i);
    PUT_COLUMN(out, "category", count, "%d", category_of(frame_at(tables, i)));
    put_constant_columns(out, "address ", count, "-1");
    put_constant_columns(out, "subcategory inlineDepth innerWindowID ", count, "0");
    put_constant_columns(out, "nativeSymbol implementation line column ", count, "null");

    open_table(out, "funcTable", count);
    PUT_COLUMN(out, "name", count, "%zu", i);
    PUT_COLUMN(out, "resource", count, "%s",
               id_or(id_map_get(&tables->modules, module_key(frame_at(tables, i))), "-1").text);
    put_constant_columns(out, "isJS relevantForJS ", count, "false");
    put_constant_columns(out, "fileName lineNumber columnNumber ", count, "null");

    open_table(out, "resourceTable", tables->module_names.count);
    PUT_COLUMN(out, "name", tables->module_names.count, "%zu", count + i);
    put_constant_columns(out, "type ", tables->module_names.count, "0");
    put_constant_columns(out, "lib host ", tables->module_names.count, "null");

    open_table(out, "nativeSymbols", 0);
    put_constant_columns(out, "libIndex address name functionSize ", 0, "");
}

/* The user's marks, as instant markers. Their texts are the last strings. */
static void put_markers_and_strings(FILE *out, const struct thread_tables *tables, bool with_marks)
{
    const struct catalog *catalog = tables->view->catalog;
    size_t first_text = tables->frames.entries.count + tables->module_names.count;
    size_t count = with_marks ? catalog->marks.count : 0;
    const struct mark *marks = catalog->marks.items;

    open_table(out, "markers", count);
    PUT_COLUMN(out, "name", count, "%zu", first_text + i);
    PUT_COLUMN(out, "startTime", count, "%.3f", milliseconds(marks[i].time));
    put_constant_columns(out, "endTime data ", count, "null");
    put_constant_columns(out, "phase category ", count, "0");
    fputs("},\n\"stringArray\":[", out);
    for (size_t i = 0; i < tables->frames.entries.count; i++)
        put_json_after(out, i ? "," : "", frame_at(tables, i)->name);
    vec_for_each(name, &tables->module_names)
        put_json_after(out, ",", *name);
    for (size_t i = 0; i < count; i++)
        put_json_after(out, ",",
                       marks[i].kind == MARK_TEXT    ? catalog_text(catalog, marks[i].text)
                       : marks[i].kind == MARK_PAUSE ? "sampling paused"
                                                     : "sampling resumed");
    putc(']', out);
}

/* A thread's own start and end are not recorded, so its track spans its process's life. */
static int put_process(FILE *out, const struct catalog *catalog, const struct thread_info *thread,
                       const struct process_row *process)
{
    double start = process ? milliseconds(process->info.start) : 0;
    struct figure end = {"null"};
    struct buffer name = {0};

    if (process && process->info.end)
        snprintf(end.text, sizeof(end.text), "%.3f", milliseconds(process->info.end));
    buffer_append_text(&name, catalog_text(catalog, thread->process_name));
    process_append_hint(&name, process);
    put_json_after(out, ",\"processName\":", buffer_text(&name));
    fprintf(out,
            ",\"processStartupTime\":%.3f,\"processShutdownTime\":%s,\"registerTime\":%.3f,"
            "\"unregisterTime\":%s",
            start, end.text, start, end.text);
    return buffer_finish(&name);
}

static int put_thread(FILE *out, const struct view *view, const struct process_list *processes,
                      const struct timed_row *first, const struct timed_row *end, bool is_first)
{
    struct thread_tables tables = {
        .view = view, .samples = first, .sample_count = (size_t)(end - first)};
    const struct thread_info *thread = timed_row_thread(view, end - 1);
    int result = 0;

    for (const struct timed_row *sample = first; !result && sample < end; sample++)
        result = enter_stack(&tables, sample->row.node);
    if (!result) {
        put_json_after(out, is_first ? "{\"name\":" : ",\n{\"name\":",
                       catalog_text(view->catalog, thread->name));
        result = put_process(out, view->catalog, thread, process_list_find(processes, thread));
        fprintf(out,
                ",\"pid\":\"%" PRId32 "\",\"tid\":%" PRId32 ",\"isMainThread\":%s,"
                "\"processType\":\"default\",\"pausedRanges\":[]",
                thread->pid, thread->tid, thread->pid == thread->tid ? "true" : "false");
        put_samples(out, &tables);
        put_stacks(out, &tables);
        put_frames(out, &tables);
        put_markers_and_strings(out, &tables, is_first);
        putc('}', out);
    }
    id_map_free(&tables.stacks);
    id_map_free(&tables.frames);
    id_map_free(&tables.modules);
    vec_free(&tables.module_names);
    vec_free(&tables.unentered);
    return result;
}

static void put_categories(FILE *out)
{
    static const char *const categories[CATEGORY_COUNT][2] = {
        {"Other", "grey"},     {"Program", "orange"},     {"Library", "yellow"},
        {"Kernel", "purple"},  {"Runtime code", "green"}, {"Blocked", "lightblue"},
        {"Preempted", "blue"},
    };

    PUT_COLUMN(out, "categories", CATEGORY_COUNT,
               "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}", categories[i][0],
               categories[i][1]);
}

/* The profiler shows these in its "Profile Info" panel. */
static int put_extra(FILE *out, const struct view *view, const struct process_list *processes)
{
    const struct view_event *event = view->events.items;
    struct buffer summary = {0};

    describe_event(&summary, view, event);
    put_json_after(
        out, ",\n\"extra\":[{\"label\":\"pmcprof\",\"entries\":[{\"format\":\"string\",\"label\":",
        event->name);
    put_json_after(out, ",\"value\":", buffer_text(&summary));
    vec_for_each(notice, &view->notices.list)
        put_json_after(out,
                       "},\n{\"format\":\"string\",\"label\":\"Warning\",\"value\":", notice->text);
    vec_for_each(process, &processes->processes) {
        if (!process->is_kept || !process->info.arguments)
            continue;
        fprintf(out, "},\n{\"format\":\"string\",\"label\":\"Process %" PRId32 "\"",
                process->info.pid);
        put_json_after(out, ",\"value\":", catalog_text(view->catalog, process->info.arguments));
    }
    fputs("}]}]", out);
    return buffer_finish(&summary);
}

/* The profiler draws each sample this wide. */
static double interval_of(const struct view *view)
{
    const struct view_event *event = view->events.items;
    const struct event_info *source = &view->catalog->events.items[event->source];

    if (source->frequency)
        return 1000 / (double)source->frequency;
    return source->period && !source->is_off_cpu && strcmp(event->unit, "nanoseconds") == 0
               ? milliseconds(source->period)
               : 1;
}

static int put_meta(FILE *out, const struct view *view, const struct process_list *processes)
{
    const struct catalog *catalog = view->catalog;
    const char *command = catalog_fact(catalog, "command");

    fprintf(
        out,
        "{\"meta\":{\"version\":%d,\"preprocessedProfileVersion\":%d,\"interval\":%.9g,"
        "\"startTime\":%.3f,\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
        "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
        "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],\"importedFrom\":\"pmcprof\",\n"
        "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}",
        GECKO_VERSION, PROCESSED_VERSION, interval_of(view),
        milliseconds(recording_clock_of(catalog).start));
    put_json_after(out, ",\n\"product\":", *command ? command : "pmcprof");
    put_json_after(out, ",\"CPUName\":", catalog_fact(catalog, "cpu"));
    put_categories(out);
    return put_extra(out, view, processes);
}

/* `thread_by_node` is zeroed room for the last thread, counted from 1, that had each node. */
static bool has_too_many_stacks(const struct view *view, const timeline *samples,
                                uint32_t *thread_by_node)
{
    uint64_t stacks = 0;
    uint32_t thread = 0;

    vec_for_each(sample, samples) {
        thread += sample == samples->items || sample->tid != sample[-1].tid;
        for (uint32_t node = sample->row.node; node != NO_ID && thread_by_node[node] != thread;
             node = view->tree.nodes.items[node].parent, stacks++)
            thread_by_node[node] = thread;
        if (stacks > view->max_nodes)
            return true;
    }
    return false;
}

int check_firefox(const struct view *view, struct error *error)
{
    if ((uint64_t)view->catalog->threads.count * view->tree.nodes.count <= view->max_nodes)
        return 0;

    uint32_t *thread_by_node = calloc(view->tree.nodes.count, sizeof(*thread_by_node));
    timeline samples = {0};
    int result = 0;

    if (!thread_by_node || view_timeline(view, true, &samples))
        result = error_no_memory(error);
    else if (has_too_many_stacks(view, &samples, thread_by_node))
        result = error_set(error, E2BIG,
                           "firefox repeats the call tree for each thread, and that is past the "
                           "limit of %s frames; choose threads with --tid",
                           text_count(view->max_nodes).text);
    free(thread_by_node);
    vec_free(&samples);
    return result;
}

int write_firefox(FILE *out, const struct view *view, const struct output_options *options)
{
    timeline samples = {0};
    struct process_list processes = {0};
    int result = view_timeline(view, true, &samples) | process_list_fill(&processes, view, true);

    (void)options;
    result |= put_meta(out, view, &processes);
    fputs("},\n\"libs\":[],\"pages\":[],\"counters\":[],\"threads\":[", out);
    for (size_t at = 0; !result && at < samples.count;) {
        const struct timed_row *first = &samples.items[at],
                               *end = timeline_end_of_thread(&samples, first);

        result = put_thread(out, view, &processes, first, end, at == 0);
        at += (size_t)(end - first);
    }
    fputs("]}\n", out);
    process_list_free(&processes);
    vec_free(&samples);
    return result;
}

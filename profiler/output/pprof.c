/*
 * pprof's profile.proto. Fields may come in any order, so each string, function and location is
 * written when a sample first needs it. The view chooses the samples; their frames come from the
 * catalog, because pprof wants addresses and does its own grouping.
 */
#include "profiler/analysis/full_stacks.h"
#include "profiler/model/text.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/output.h"
#include "profiler/output/pprof_fields.h"
#include "profiler/output/protobuf.h"

#define MAX_EVENT_ROWS 500000000

struct module_use {
    uint64_t highest_address;
    uint64_t samples; /* whose innermost frame it holds */
    bool is_used, has_lines;
};

enum location_state {
    LOCATION_IS_NEW,
    LOCATION_IS_HIDDEN,
    LOCATION_IS_WRITTEN,
};

struct encoder {
    const struct view *view;
    const struct catalog *catalog;
    struct gzip_stream stream;
    struct catalog *strings;    /* lends its string table, whose ids are pprof's */
    struct id_map functions;    /* (name, file) to its id */
    struct id_map markers;      /* a frame of the view to the id of a location made up for it */
    uint8_t *location_states;   /* by the catalog's location, whose id plus one is pprof's */
    struct module_use *modules; /* likewise */
    struct buffer sample, numbers, location, part;
    bool failed;
};

static void emit(struct encoder *encoder, unsigned field, struct buffer *content)
{
    protobuf_nest(&encoder->stream.pending, field, content);
    gzip_advance(&encoder->stream);
}

static uint32_t string_index(struct encoder *encoder, const char *text)
{
    size_t known = encoder->strings->strings.count;
    string_id id = catalog_string(encoder->strings, text);
    struct buffer plain = {0};

    encoder->failed |= id == NO_ID;
    if (id == known) {
        text_append_plain(&plain, text);
        emit(encoder, PROFILE_STRING, &plain);
        buffer_free(&plain);
    }
    return id;
}

static void add_string(struct encoder *encoder, struct buffer *message, unsigned field,
                       const char *text)
{
    protobuf_number(message, field, string_index(encoder, text));
}

/* With no system name, pprof leaves our names as they are, and overloads stay apart. */
static uint32_t function_id(struct encoder *encoder, const char *name, const char *file)
{
    uint32_t name_index = string_index(encoder, name);
    uint32_t file_index = string_index(encoder, file);
    uint64_t key = (uint64_t)name_index << 32 | file_index;
    uint32_t id = id_map_get(&encoder->functions, key);

    if (id != NO_ID)
        return id;
    id = (uint32_t)encoder->functions.entries.count + 1;
    encoder->failed |= id_map_put(&encoder->functions, key, id) != 0;
    protobuf_number(&encoder->part, FUNCTION_ID, id);
    protobuf_number(&encoder->part, FUNCTION_NAME, name_index);
    protobuf_number(&encoder->part, FUNCTION_FILE, file_index);
    emit(encoder, PROFILE_FUNCTION, &encoder->part);
    return id;
}

static void add_line(struct encoder *encoder, const char *name, const char *file, uint32_t line)
{
    uint32_t function = function_id(encoder, name, file);

    protobuf_number(&encoder->part, LINE_FUNCTION, function);
    protobuf_number(&encoder->part, LINE_NUMBER, line);
    protobuf_nest(&encoder->location, LOCATION_LINE, &encoder->part);
}

static void add_lines(struct encoder *encoder, const struct location *location)
{
    const struct catalog *catalog = encoder->catalog;
    struct source_frame frame;

    if (encoder->view->options.by == BY_MODULE) {
        add_line(encoder, catalog_text(catalog, catalog->modules.items[location->module].name), "",
                 0);
        return;
    }
    encoder->modules[location->module].has_lines |= location->source_frame_count > 0;
    for (uint32_t position = 0; view_next_frame(encoder->view, location, &position, &frame);)
        add_line(encoder, catalog_function_name(catalog, frame.function),
                 catalog_text(catalog, frame.file), frame.line);
}

static bool is_shown(const struct view *view, uint32_t location)
{
    struct source_frame frame;
    uint32_t position = 0;

    return view_next_frame(view, &view->catalog->locations.items[location], &position, &frame);
}

static enum location_state emit_location(struct encoder *encoder, uint32_t id)
{
    const struct location *location = &encoder->catalog->locations.items[id];
    struct module_use *module = &encoder->modules[location->module];

    if (!is_shown(encoder->view, id))
        return LOCATION_IS_HIDDEN;
    if (location->address > module->highest_address)
        module->highest_address = location->address;
    module->is_used = true;

    protobuf_number(&encoder->location, LOCATION_ID, id + 1);
    protobuf_number(&encoder->location, LOCATION_MAPPING, location->module + 1);
    protobuf_number(&encoder->location, LOCATION_ADDRESS, location->address);
    add_lines(encoder, location);
    emit(encoder, PROFILE_LOCATION, &encoder->location);
    return LOCATION_IS_WRITTEN;
}

static uint64_t marker_id(struct encoder *encoder, uint32_t frame)
{
    uint32_t id = id_map_get(&encoder->markers, frame);

    if (id != NO_ID)
        return id;
    id = (uint32_t)(encoder->catalog->locations.count + encoder->markers.entries.count + 1);
    encoder->failed |= id_map_put(&encoder->markers, frame, id) != 0;
    protobuf_number(&encoder->location, LOCATION_ID, id);
    add_line(encoder, encoder->view->tree.frames.items[frame].name, "", 0);
    emit(encoder, PROFILE_LOCATION, &encoder->location);
    return id;
}

static void add_locations(struct encoder *encoder, const struct view_row *row,
                          const struct sample *key)
{
    const struct stack_node *stacks = encoder->catalog->stacks.items;
    const struct call_tree *tree = &encoder->view->tree;
    bool shows_root = view_listed_role(encoder->view) == ROLE_ROOT || encoder->view->options.within;
    bool has_markers =
        shows_root || sample_is_truncated(key) || view_row_is_hidden(encoder->view, row);

    for (uint32_t stack = key->stack; stack != NO_ID; stack = stacks[stack].parent) {
        uint32_t id = stacks[stack].location;

        if (encoder->location_states[id] == LOCATION_IS_NEW)
            encoder->location_states[id] = (uint8_t)emit_location(encoder, id);
        if (encoder->location_states[id] == LOCATION_IS_WRITTEN)
            buffer_varint(&encoder->numbers, id + 1);
    }
    for (uint32_t node = row->node; has_markers && node != NO_ID;
         node = tree->nodes.items[node].parent) {
        const struct tree_frame *frame = call_tree_frame_of(tree, node);

        if (frame->role == ROLE_TRUNCATED || frame->stands_for_hidden ||
            (frame->role == ROLE_ROOT && shows_root))
            buffer_varint(&encoder->numbers, marker_id(encoder, tree->nodes.items[node].frame));
    }
    protobuf_nest(&encoder->sample, SAMPLE_LOCATIONS, &encoder->numbers);
}

static void add_label(struct encoder *encoder, const char *key, const char *text)
{
    if (!*text)
        return;
    add_string(encoder, &encoder->part, LABEL_KEY, key);
    add_string(encoder, &encoder->part, LABEL_TEXT, text);
    protobuf_nest(&encoder->sample, SAMPLE_LABEL, &encoder->part);
}

/* As text: pprof scales a numeric label like a quantity, and drops one that is 0. */
static void add_id_label(struct encoder *encoder, const char *key, int32_t id)
{
    char text[16];

    snprintf(text, sizeof(text), "%d", id);
    if (id >= 0)
        add_label(encoder, key, text);
}

/* The values are each event's weight and then, unless that is the same, each one's samples. */
static size_t value_count(const struct view *view)
{
    return view->events.count * (view->options.count_samples ? 1 : 2);
}

static void emit_sample(struct encoder *encoder, size_t event, const struct view_row *row)
{
    const struct view *view = encoder->view;
    const struct catalog *catalog = encoder->catalog;
    struct sample key = tally_sample(&view->profile->tallies.items[row->tally]);
    const struct thread_info *thread = &catalog->threads.items[key.thread];
    uint32_t innermost = catalog->stacks.items[key.stack].location;
    struct cost cost = view_row_cost(view, row);

    encoder->modules[catalog->locations.items[innermost].module].samples += cost.samples;
    add_locations(encoder, row, &key);
    for (size_t i = 0; i < value_count(view); i++)
        buffer_varint(&encoder->numbers, i == event                        ? cost.weight
                                         : i == view->events.count + event ? cost.samples
                                                                           : 0);
    protobuf_nest(&encoder->sample, SAMPLE_VALUES, &encoder->numbers);
    add_label(encoder, "thread", catalog_text(catalog, thread->name));
    add_label(encoder, "process", catalog_text(catalog, thread->process_name));
    add_id_label(encoder, "pid", thread->pid);
    add_id_label(encoder, "tid", thread->tid);
    add_id_label(encoder, "cpu", key.cpu);
    if (catalog->events.items[key.event].is_off_cpu)
        add_label(encoder, "state", key.preempted ? "preempted" : "blocked");
    emit(encoder, PROFILE_SAMPLE, &encoder->sample);
}

static void emit_type(struct encoder *encoder, unsigned field, const struct view_event *event,
                      bool is_count)
{
    bool is_time = !is_count && strcmp(event->unit, "nanoseconds") == 0;
    char name[256];

    snprintf(name, sizeof(name), "%s%s", event->name, is_count ? "_samples" : "");
    add_string(encoder, &encoder->part, TYPE_NAME, name);
    add_string(encoder, &encoder->part, TYPE_UNIT, is_time ? "nanoseconds" : "count");
    emit(encoder, field, &encoder->part);
}

static void emit_header(struct encoder *encoder)
{
    const struct view *view = encoder->view;
    const struct view_event *chosen = view->events.items;
    struct buffer *profile = &encoder->stream.pending;

    emit(encoder, PROFILE_STRING, &encoder->part);
    vec_for_each(event, &view->events)
        emit_type(encoder, PROFILE_SAMPLE_TYPE, event, false);
    vec_for_each(event, &view->events)
        if (!view->options.count_samples)
            emit_type(encoder, PROFILE_SAMPLE_TYPE, event, true);
    vec_for_each(event, &view->events)
        if (!chosen->total.samples && event->total.samples)
            chosen = event;
    add_string(encoder, profile, PROFILE_DEFAULT_TYPE, chosen->name);
    emit_type(encoder, PROFILE_PERIOD_TYPE, chosen, false);
    if (chosen->total.samples)
        protobuf_number(profile, PROFILE_PERIOD, chosen->total.weight / chosen->total.samples);
    protobuf_number(profile, PROFILE_DURATION, catalog_sampled_time(view->catalog));
    protobuf_number(profile, PROFILE_TIME, recording_clock_of(view->catalog).start);
    if (*catalog_fact(view->catalog, "command"))
        add_string(encoder, profile, PROFILE_COMMENT, catalog_fact(view->catalog, "command"));
    vec_for_each(notice, &view->notices.list)
        add_string(encoder, profile, PROFILE_COMMENT, notice->text);
}

/*
 * Addresses are the ELF file's own, so a mapping starts at 0. pprof takes two mappings for one
 * only if their sizes agree, so ours end at a round size whichever addresses were sampled.
 */
static void emit_mapping(struct encoder *encoder, size_t id)
{
    const struct module_info *module = &encoder->catalog->modules.items[id];
    const struct module_use *use = &encoder->modules[id];
    const char *path = catalog_text(encoder->catalog, module->path ? module->path : module->name);
    struct buffer *mapping = &encoder->part;

    protobuf_number(mapping, MAPPING_ID, id + 1);
    protobuf_number(mapping, MAPPING_LIMIT, use->highest_address | UINT32_MAX);
    add_string(encoder, mapping, MAPPING_PATH, path);
    add_string(encoder, mapping, MAPPING_BUILD_ID,
               catalog_text(encoder->catalog, module->build_id));
    protobuf_number(mapping, MAPPING_HAS_FUNCTIONS, true);
    protobuf_number(mapping, MAPPING_HAS_FILES, use->has_lines);
    protobuf_number(mapping, MAPPING_HAS_LINES, use->has_lines);
    protobuf_number(mapping, MAPPING_HAS_INLINES,
                    use->has_lines && !encoder->view->options.no_inline);
    emit(encoder, PROFILE_MAPPING, mapping);
}

/* pprof takes the first for the main program. */
static void emit_mappings(struct encoder *encoder)
{
    const struct catalog *catalog = encoder->catalog;
    const struct module_use *uses = encoder->modules;
    size_t program = SIZE_MAX;

    for (size_t id = 0; id < catalog->modules.count; id++)
        if (uses[id].is_used && catalog->modules.items[id].kind == MODULE_PROGRAM &&
            (program == SIZE_MAX || uses[id].samples > uses[program].samples))
            program = id;
    if (program != SIZE_MAX)
        emit_mapping(encoder, program);
    for (size_t id = 0; id < catalog->modules.count; id++)
        if (uses[id].is_used && id != program)
            emit_mapping(encoder, id);
}

int check_pprof(const struct view *view, struct error *error)
{
    struct stack_spelling spelling = {.by_address = true};
    uint64_t rows = 0;

    vec_for_each(event, &view->events)
        rows += event->rows.count;
    if (view->events.count > VIEW_FEW_EVENTS && rows * view->events.count > MAX_EVENT_ROWS)
        return error_set(error, E2BIG,
                         "pprof has a value of each event for each stack, and %s events times %s "
                         "stacks is past the limit of %s; choose events with -e",
                         text_count(view->events.count).text, text_count(rows).text,
                         text_count(MAX_EVENT_ROWS).text);
    return full_stacks_check_view(view, spelling, "pprof", error);
}

int write_pprof(FILE *out, const struct view *view, const struct output_options *options)
{
    struct encoder encoder = {
        .view = view,
        .catalog = view->catalog,
        .strings = catalog_new(),
        .location_states = calloc(view->catalog->locations.count + 1, sizeof(uint8_t)),
        .modules = calloc(view->catalog->modules.count + 1, sizeof(struct module_use)),
    };
    int result = -ENOMEM;

    (void)options;
    if (encoder.strings && encoder.location_states && encoder.modules &&
        gzip_begin(&encoder.stream, out) == 0) {
        emit_header(&encoder);
        for (size_t event = 0; event < view->events.count; event++)
            vec_for_each(row, &view->events.items[event].rows)
                emit_sample(&encoder, event, row);
        emit_mappings(&encoder);
        result = gzip_end(&encoder.stream) || encoder.failed ? -ENOMEM : 0;
    }
    catalog_free(encoder.strings);
    id_map_free(&encoder.functions);
    id_map_free(&encoder.markers);
    free(encoder.location_states);
    free(encoder.modules);
    buffer_free(&encoder.sample);
    buffer_free(&encoder.numbers);
    buffer_free(&encoder.location);
    buffer_free(&encoder.part);
    return result;
}

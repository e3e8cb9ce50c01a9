/*
 * The store makes a series of each distinct set of sample labels, and shows functions and not
 * addresses. So unlike `report --format pprof`, this labels a sample only with its process's name,
 * and has one location for each function. A profile that is still too large has its lightest
 * branches pruned, with a rising threshold, until it fits.
 */
#include "profiler/push/store_profile.h"

#include "profiler/model/text.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/pprof_fields.h"
#include "profiler/output/protobuf.h"
#include "profiler/push/labels.h"

#define LONGEST_COMMENT 1000
#define MOST_COMMENTS 32

/* A call in a process's tree. A parent has a smaller id than its children. */
struct branch {
    uint32_t parent; /* NO_ID for a process */
    uint32_t frame;  /* of the view; for a process, its name in the catalog */
    uint64_t self, total;
    uint64_t pruned; /* the total of its children that are below the threshold */
};

struct store_encoder {
    const struct view *view;
    VEC(struct branch) branches;
    struct id_map branch_ids; /* by parent and frame */
    VEC(uint32_t) path;

    /* These start again with each threshold. */
    struct catalog *strings;    /* lends its string table, whose ids are pprof's */
    struct id_map location_ids; /* by the name's string id */
    struct buffer profile, sample, part, numbers;
    size_t stacks;
    struct store_profile result;
    bool failed;
};

static uint32_t branch_of(struct store_encoder *encoder, uint32_t parent, uint32_t frame)
{
    uint64_t key = (uint64_t)parent << 32 | frame;
    uint32_t id = id_map_get(&encoder->branch_ids, key);

    if (id != NO_ID)
        return id;
    id = (uint32_t)encoder->branches.count;
    if (vec_push(&encoder->branches, (struct branch){.parent = parent, .frame = frame}) ||
        id_map_put(&encoder->branch_ids, key, id))
        return NO_ID;
    return id;
}

/* The process takes the place of the view's root, which is the thread. */
static int add_row(struct store_encoder *encoder, const struct view_row *row)
{
    const struct view *view = encoder->view;
    const struct tree_node *nodes = view->tree.nodes.items;
    uint32_t thread = view->profile->tallies.items[row->tally].key.thread;
    uint32_t branch = branch_of(encoder, NO_ID, view->catalog->threads.items[thread].process_name);

    encoder->path.count = 0;
    for (uint32_t node = row->node; nodes[node].parent != NO_ID; node = nodes[node].parent)
        if (vec_push(&encoder->path, nodes[node].frame))
            return -ENOMEM;
    while (branch != NO_ID && encoder->path.count)
        branch = branch_of(encoder, branch, encoder->path.items[--encoder->path.count]);
    if (branch >= encoder->branches.count || !encoder->branches.items)
        return -ENOMEM;
    encoder->branches.items[branch].self += view_row_cost(view, row).weight;
    return 0;
}

static void add_up(struct store_encoder *encoder)
{
    for (size_t i = encoder->branches.count; i--;) {
        struct branch *branch = &encoder->branches.items[i];

        branch->total += branch->self;
        if (branch->parent != NO_ID)
            encoder->branches.items[branch->parent].total += branch->total;
    }
}

static uint32_t string_index(struct store_encoder *encoder, const char *text)
{
    size_t known = encoder->strings->strings.count;
    string_id id = catalog_string(encoder->strings, text);
    struct buffer plain = {0};

    encoder->failed |= id == NO_ID;
    if (id == known) {
        text_append_plain(&plain, catalog_text(encoder->strings, id));
        protobuf_nest(&encoder->profile, PROFILE_STRING, &plain);
        buffer_free(&plain);
    }
    return id;
}

/* A function and its one location share their id. */
static void add_frame(struct store_encoder *encoder, const char *name)
{
    uint32_t name_index = string_index(encoder, name);
    uint32_t id = id_map_get(&encoder->location_ids, name_index);

    if (id == NO_ID) {
        id = (uint32_t)encoder->location_ids.entries.count + 1;
        encoder->failed |= id_map_put(&encoder->location_ids, name_index, id) != 0;
        protobuf_number(&encoder->part, FUNCTION_ID, id);
        protobuf_number(&encoder->part, FUNCTION_NAME, name_index);
        protobuf_nest(&encoder->profile, PROFILE_FUNCTION, &encoder->part);

        protobuf_number(&encoder->sample, LOCATION_ID, id);
        protobuf_number(&encoder->sample, LOCATION_MAPPING, 1);
        protobuf_number(&encoder->part, LINE_FUNCTION, id);
        protobuf_nest(&encoder->sample, LOCATION_LINE, &encoder->part);
        protobuf_nest(&encoder->profile, PROFILE_LOCATION, &encoder->sample);
    }
    buffer_varint(&encoder->numbers, id);
}

/* `id` is NO_ID for the processes that are pruned whole. */
static void add_stack(struct store_encoder *encoder, uint32_t id, uint64_t weight, bool is_pruned)
{
    const struct branch *branches = encoder->branches.items;
    size_t depth = is_pruned;
    bool is_cut = false;

    if (!weight)
        return;
    if (is_pruned)
        add_frame(encoder, MARKER_PRUNED);
    for (; id != NO_ID && branches[id].parent != NO_ID; id = branches[id].parent) {
        is_cut = ++depth >= STORE_MAX_DEPTH;
        if (depth <= STORE_MAX_DEPTH)
            add_frame(encoder, is_cut ? MARKER_TRUNCATED
                                      : encoder->view->tree.frames.items[branches[id].frame].name);
    }
    protobuf_nest(&encoder->sample, SAMPLE_LOCATIONS, &encoder->numbers);
    buffer_varint(&encoder->numbers, weight);
    protobuf_nest(&encoder->sample, SAMPLE_VALUES, &encoder->numbers);
    if (id != NO_ID && branches[id].frame) {
        const char *process = catalog_text(encoder->view->catalog, branches[id].frame);

        protobuf_number(&encoder->part, LABEL_KEY, string_index(encoder, PROCESS_LABEL));
        protobuf_number(&encoder->part, LABEL_TEXT, string_index(encoder, process));
        protobuf_nest(&encoder->sample, SAMPLE_LABEL, &encoder->part);
    }
    protobuf_nest(&encoder->profile, PROFILE_SAMPLE, &encoder->sample);
    encoder->stacks++;
    encoder->result.pruned_weight += is_pruned ? weight : 0;
    encoder->result.cut_weight += is_cut ? weight : 0;
}

static void add_type(struct store_encoder *encoder, unsigned field, size_t event)
{
    const struct view *view = encoder->view;
    bool is_time = strcmp(view->events.items[event].unit, "nanoseconds") == 0;

    protobuf_number(&encoder->part, TYPE_NAME,
                    string_index(encoder, series_name_of(view, event).text));
    protobuf_number(&encoder->part, TYPE_UNIT,
                    string_index(encoder, is_time ? "nanoseconds" : "count"));
    protobuf_nest(&encoder->profile, field, &encoder->part);
}

static void add_header(struct store_encoder *encoder, size_t event)
{
    const struct view *view = encoder->view;
    struct cost total = view->events.items[event].total;
    struct buffer *profile = &encoder->profile;

    protobuf_nest(profile, PROFILE_STRING, &encoder->part);
    add_type(encoder, PROFILE_SAMPLE_TYPE, event);
    add_type(encoder, PROFILE_PERIOD_TYPE, event);
    protobuf_number(profile, PROFILE_PERIOD, total.samples ? total.weight / total.samples : 0);
    protobuf_number(profile, PROFILE_TIME, recording_clock_of(view->catalog).start);
    protobuf_number(profile, PROFILE_DURATION, catalog_sampled_time(view->catalog));
    protobuf_number(&encoder->part, MAPPING_ID, 1);
    protobuf_number(&encoder->part, MAPPING_HAS_FUNCTIONS, true);
    protobuf_nest(profile, PROFILE_MAPPING, &encoder->part);
    for (size_t i = 0; i < view->notices.list.count && i < MOST_COMMENTS; i++) {
        char comment[LONGEST_COMMENT];

        snprintf(comment, sizeof(comment), "%s", view->notices.list.items[i].text);
        protobuf_number(profile, PROFILE_COMMENT, string_index(encoder, comment));
    }
}

static bool fits(const struct store_encoder *encoder)
{
    return encoder->stacks <= STORE_MAX_STACKS && encoder->profile.size <= STORE_MAX_BYTES;
}

/* Keeps the branches that weigh at least `threshold`. Stops early once it cannot fit. */
static int encode_above(struct store_encoder *encoder, size_t event, uint64_t threshold)
{
    struct branch *branches = encoder->branches.items;
    uint64_t pruned_processes = 0;

    catalog_free(encoder->strings);
    id_map_free(&encoder->location_ids);
    encoder->location_ids = (struct id_map){0};
    encoder->profile.size = encoder->stacks = 0;
    encoder->result = (struct store_profile){0};
    encoder->strings = catalog_new();
    if (!encoder->strings)
        return -ENOMEM;

    for (size_t id = 0; branches && id < encoder->branches.count; id++) {
        uint64_t pruned = branches[id].total < threshold ? branches[id].total : 0;

        branches[id].pruned = 0;
        if (branches[id].parent == NO_ID)
            pruned_processes += pruned;
        else
            branches[branches[id].parent].pruned += pruned;
    }
    add_header(encoder, event);
    add_stack(encoder, NO_ID, pruned_processes, true);
    for (uint32_t id = 0; branches && id < encoder->branches.count && fits(encoder); id++) {
        if (branches[id].total < threshold)
            continue;
        add_stack(encoder, id, branches[id].self, false);
        add_stack(encoder, id, branches[id].pruned, true);
    }
    return encoder->failed || encoder->profile.failed ? -ENOMEM : 0;
}

static int encode(struct store_encoder *encoder, size_t event)
{
    uint64_t threshold = UINT64_MAX;
    int result = 0;

    vec_for_each(row, &encoder->view->events.items[event].rows)
        result = result ? result : add_row(encoder, row);
    add_up(encoder);
    vec_for_each(branch, &encoder->branches)
        if (branch->total && branch->total < threshold)
            threshold = branch->total;
    while (result == 0 && (result = encode_above(encoder, event, threshold)) == 0 && !fits(encoder))
        threshold = threshold < UINT64_MAX / 2 ? threshold + threshold / 4 + 1 : UINT64_MAX;
    return result;
}

static int compress_profile(struct store_encoder *encoder, struct store_profile *profile)
{
    FILE *out = open_memstream(&profile->bytes, &profile->size);
    struct gzip_stream stream;

    if (!out)
        return -ENOMEM;

    int result = gzip_begin(&stream, out);
    if (result == 0) {
        buffer_append(&stream.pending, encoder->profile.bytes, encoder->profile.size);
        result = gzip_end(&stream);
    }
    bool failed = ferror(out);
    return fclose(out) || failed || !profile->bytes ? -ENOMEM : result;
}

int store_profile_encode(const struct view *view, size_t event, struct store_profile *profile)
{
    struct store_encoder encoder = {.view = view};
    int result = encode(&encoder, event);

    *profile = encoder.result;
    if (result == 0)
        result = compress_profile(&encoder, profile);
    vec_free(&encoder.branches);
    id_map_free(&encoder.branch_ids);
    vec_free(&encoder.path);
    catalog_free(encoder.strings);
    id_map_free(&encoder.location_ids);
    buffer_free(&encoder.profile);
    buffer_free(&encoder.sample);
    buffer_free(&encoder.part);
    buffer_free(&encoder.numbers);
    return result;
}

/*
 * Input that starts with the magic is a whole recording. Any other is a list of chunks (a type
 * byte, a 16-bit size, the body) that get valid checksums here, so that the fuzzer reaches past
 * them.
 */
#include "profiler/format/chunk.h"
#include "profiler/format/recording.h"
#include "profiler/model/latency.h"
#include "profiler/model/merge.h"
#include "profiler/output/output.h"
#include "profiler/push/labels.h"
#include "profiler/push/store_profile.h"
#include "tests/fuzz/fuzz.h"

struct checker {
    struct sink sink;
    struct profile *profile;
    struct latency_sink *latency; /* takes the samples first, unless it is NULL */
};

static int check_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    struct checker *checker = (struct checker *)sink;
    const struct catalog *catalog = checker->profile->catalog;
    struct sink *next = checker->latency ? &checker->latency->sink : &checker->profile->sink;

    require(sample->event < catalog->events.count && sample->stack < catalog->stacks.count &&
            sample->thread < catalog->threads.count && sample->end < STACK_END_COUNT &&
            sample->cpu >= -1);
    return next->add_sample(next, sample, error);
}

/* Every output trusts these. */
static void check_ids(const struct catalog *catalog)
{
    size_t strings = catalog->strings.count;

    vec_for_each(node, &catalog->stacks)
        require((node->parent == NO_ID || node->parent < (size_t)(node - catalog->stacks.items)) &&
                node->location < catalog->locations.count);
    vec_for_each(at, &catalog->locations)
        require(at->module < catalog->modules.count && at->function < catalog->functions.count &&
                at->first_source_frame + at->source_frame_count <= catalog->source_frames.count);
    vec_for_each(frame, &catalog->source_frames)
        require(frame->function < catalog->functions.count && frame->file < strings);
    vec_for_each(function, &catalog->functions)
        require(function->name < strings && function->module < catalog->modules.count);
    vec_for_each(module, &catalog->modules)
        require(module->path < strings && module->name < strings && module->problem < strings &&
                module->kind < MODULE_KIND_COUNT && module->arch < ARCH_COUNT);
    vec_for_each(thread, &catalog->threads)
        require(thread->name < strings && thread->process_name < strings);
    vec_for_each(process, &catalog->processes)
        require(process->name < strings && process->arguments < strings);
    vec_for_each(mark, &catalog->marks)
        require(mark->kind < MARK_KIND_COUNT && mark->text < strings);
}

static void wrap_chunks(struct cursor input, struct chunk_encoder *encoder)
{
    chunk_encode_file_header(encoder);
    while (input.left) {
        uint8_t type = cursor_u8(&input);
        size_t size = cursor_u16(&input);
        struct buffer body = {.size = size < input.left ? size : input.left};

        body.bytes = (uint8_t *)cursor_take(&input, body.size);
        chunk_encode(encoder, (enum chunk_type)type, &body);
    }
}

static void prepare_upload(const struct view *view)
{
    struct buffer name = {0};

    labels_describe(&(struct labels){0}, view, &name);
    buffer_free(&name);
    for (size_t event = 0; event < view->events.count; event++) {
        struct store_profile encoded;

        require(series_name_of(view, event).text[0]);
        if (view->events.items[event].total.samples &&
            store_profile_encode(view, event, &encoded) == 0)
            free(encoded.bytes);
    }
}

static void merge_twice(const struct catalog *part)
{
    struct catalog *merged = catalog_new();
    struct merger *merger = merged ? merger_new(merged) : NULL;

    require(merger && merger_add(merger, part) == 0 && merger_add(merger, part) == 0);
    check_ids(merged);
    merger_free(merger);
    catalog_free(merged);
}

static void read_outline(FILE *file)
{
    struct catalog *outline = catalog_new();
    struct error error = {""};

    require(outline && fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET) == 0);
    require(recording_read_outline(file, "input", true, outline, &error) == 0 || error.message[0]);
    catalog_free(outline);
}

/* Whatever the reader accepts, a report must survive. */
static void report(const struct profile *profile, const struct output_format *format,
                   enum grouping by)
{
    struct view_options options = {
        .one_event = !format->every_event, .with_wall_clock = format->with_wall_clock, .by = by};
    FILE *out = fopen("/dev/null", "we");
    struct error error;
    struct view *view;

    require(out);
    if (format->write && view_new(profile, &options, &view, &error) == 0) {
        if (!format->check || format->check(view, &error) == 0)
            format->write(out, view,
                          &(struct output_options){.columns = 80, .limit = DEFAULT_LIMIT});
        if (format->write == write_pprof && by == BY_FUNCTION)
            prepare_upload(view);
        view_free(view);
    }
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct catalog *catalog = catalog_new();
    const struct output_format *format = &output_formats[size % output_format_count];
    struct profile_options kept = {.keep_threads = true,
                                   .keep_cpus = true,
                                   .keep_samples = format->needs_samples,
                                   .keep_wait_lengths = format->write == write_text,
                                   .max_time_buckets = format->time_buckets};
    struct latency_sink latency = latency_sink_make();
    struct checker checker = {
        {.add_sample = check_sample}, profile_new(catalog, &kept), size % 3 ? NULL : &latency};
    struct chunk_encoder encoder = {0};
    struct error error;

    if (size >= RECORDING_MAGIC_SIZE && memcmp(data, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) == 0)
        buffer_append(&encoder.out, data, size);
    else
        wrap_chunks(cursor_over(data, size), &encoder);

    FILE *file = fmemopen(encoder.out.bytes, encoder.out.size, "rb");
    require(catalog && file && fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET) == 0);
    int result = recording_read(file, "input", catalog, &checker.sink, NULL, &error);
    check_ids(catalog);
    if (result == 0 && latency_sink_drain(&latency, checker.profile, &error) == 0)
        report(checker.profile, format, size / output_format_count % GROUPING_COUNT);
    if (result == 0 && !format->write)
        merge_twice(catalog);
    read_outline(file);
    latency_sink_free(&latency);
    profile_free(checker.profile);
    fclose(file);
    chunk_encoder_free(&encoder);
    catalog_free(catalog);
    return 0;
}

/*
 * Input that starts with the magic is a whole recording. Any other is a list of chunks (a type
 * byte, a 16-bit size, the body) that get valid checksums here, so that the fuzzer reaches past
 * them.
 */
#include "profiler/format/chunk.h"
#include "profiler/format/recording.h"
#include "tests/fuzz/fuzz.h"

struct checker {
    struct sink sink;
    const struct catalog *catalog;
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static int check_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    const struct catalog *catalog = ((struct checker *)sink)->catalog;

    (void)error;
    require(sample->event < catalog->events.count && sample->stack < catalog->stacks.count &&
            sample->thread < catalog->threads.count && sample->end < STACK_END_COUNT &&
            sample->cpu >= -1);
    return 0;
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct catalog *catalog = catalog_new();
    struct checker checker = {.sink = {.add_sample = check_sample}, .catalog = catalog};
    struct chunk_encoder encoder = {0};
    struct error error;

    if (size >= RECORDING_MAGIC_SIZE && memcmp(data, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) == 0)
        buffer_append(&encoder.out, data, size);
    else
        wrap_chunks(cursor_over(data, size), &encoder);

    FILE *file = fmemopen(encoder.out.bytes, encoder.out.size, "rb");
    require(catalog && file && fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET) == 0);
    recording_read(file, "input", catalog, &checker.sink, NULL, &error);
    check_ids(catalog);
    fclose(file);
    chunk_encoder_free(&encoder);
    catalog_free(catalog);
    return 0;
}

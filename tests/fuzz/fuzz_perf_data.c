/* The input is a perf.data file, whose magic is not looked at. */
#include "profiler/capture/perf_import.h"
#include "profiler/source/perf_data/file.h"
#include "tests/fuzz/fuzz.h"

struct checking_sink {
    struct sink sink;
    const struct catalog *catalog;
};

static int check_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    const struct catalog *catalog = ((struct checking_sink *)sink)->catalog;

    (void)error;
    if (sample->event >= catalog->events.count || sample->stack >= catalog->stacks.count ||
        sample->thread >= catalog->threads.count)
        abort();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *stream = size > PERF_MAGIC_SIZE ? fmemopen((void *)data, size, "rb") : NULL;

    if (!stream)
        return 0;

    struct catalog *catalog = catalog_new();
    struct checking_sink sink = {{.add_sample = check_sample}, catalog};
    struct input_options options = {.skip_lines = true};
    struct error error = {{0}};

    fseek(stream, PERF_MAGIC_SIZE, SEEK_SET);
    if (perf_data_read(stream, "input", &options, catalog, &sink.sink, &error) && !error.message[0])
        abort();
    catalog_free(catalog);
    fclose(stream);
    return 0;
}

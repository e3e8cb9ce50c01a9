/*
 * usage: repeat_recording RECORDING SAMPLES >OUT
 * Writes a recording of that many samples, drawn at random from the given one, 100 us apart.
 */
#include <unistd.h>

#include "profiler/capture/input.h"
#include "profiler/format/recording.h"
#include "tests/collector.h"

static int repeat(const struct collector *collector, struct catalog *catalog, uint64_t count,
                  struct error *error)
{
    const uint64_t interval = 100000;
    struct recording_writer *writer = NULL;
    int result = recording_writer_new(STDOUT_FILENO, "the output", catalog, NULL, &writer, error);

    catalog->duration = count * interval;
    vec_for_each(event, &catalog->events)
        event->totals.has_counted = false;
    for (uint64_t i = 0; result == 0 && i < count && collector->samples.count; i++) {
        uint64_t random = hash_mix(hash_mix(1, i), i);
        struct sample sample = collector->samples.items[random % collector->samples.count];
        struct sink *sink = recording_writer_sink(writer);

        sample.time = i * interval + (random >> 52);
        result = sink->add_sample(sink, &sample, error);
    }
    if (result == 0)
        result = recording_writer_finish(writer, error);
    recording_writer_free(writer);
    return result;
}

int main(int argc, char **argv)
{
    struct collector collector = collector_new();
    struct catalog *catalog = catalog_new();
    struct error error = {"usage: repeat_recording RECORDING SAMPLES >OUT"};
    int result = argc == 3 && catalog ? input_read(argv[1], &(struct input_options){0}, catalog,
                                                   &collector.sink, &error)
                                      : -EINVAL;

    if (result == 0)
        result = repeat(&collector, catalog, strtoull(argv[2], NULL, 10), &error);
    if (result < 0)
        fprintf(stderr, "%s\n", error.message);
    vec_free(&collector.samples);
    catalog_free(catalog);
    return result < 0;
}

#include "tests/unit/format/memory_recording.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/collector.h"
#include "tests/unit/unit.h"

static const char *function_name(const struct catalog *catalog, uint32_t function)
{
    return catalog_text(catalog, catalog->functions.items[function].name);
}

static char *describe(const struct catalog *catalog, const struct sample *sample, bool with_sources)
{
    const struct thread_info *thread = &catalog->threads.items[sample->thread];
    struct buffer line = {0};

    buffer_printf(&line, "%" PRIu64 " %s %" PRIu64 " %d %d %d %d|%d %d|%s|%s", sample->time,
                  catalog_text(catalog, catalog->events.items[sample->event].name), sample->period,
                  sample->cpu, sample->end, sample->methods, sample->preempted, thread->pid,
                  thread->tid, catalog_text(catalog, thread->name),
                  catalog_text(catalog, thread->process_name));
    for (uint32_t node = sample->stack; node != NO_ID; node = catalog->stacks.items[node].parent) {
        const struct location *at = &catalog->locations.items[catalog->stacks.items[node].location];

        buffer_printf(&line, "|%s|%s|%" PRIx64, function_name(catalog, at->function),
                      catalog_text(catalog, catalog->modules.items[at->module].name), at->address);
        for (uint32_t i = 0; with_sources && i < at->source_frame_count; i++) {
            struct source_frame frame = catalog->source_frames.items[at->first_source_frame + i];

            buffer_printf(&line, " %s %s:%u", function_name(catalog, frame.function),
                          catalog_text(catalog, frame.file), frame.line);
        }
    }
    assert_false(line.failed);
    return (char *)buffer_text(&line);
}

static void transcribe(const struct catalog *catalog, const struct sample *sample,
                       struct transcript *transcript)
{
    assert_int_equal(vec_push(&transcript->full, describe(catalog, sample, true)), 0);
    assert_int_equal(vec_push(&transcript->coarse, describe(catalog, sample, false)), 0);
}

static string_id random_name(struct catalog *catalog, const char *kind, uint64_t *seed)
{
    char name[48];

    snprintf(name, sizeof(name), "%s;\n\xff%u", kind, (unsigned)(test_random(seed) % 50));
    return catalog_string(catalog, name);
}

static uint32_t random_location(struct catalog *catalog, uint64_t *seed)
{
    if (catalog->locations.count && test_random(seed) % 3)
        return (uint32_t)(test_random(seed) % catalog->locations.count);
    if (!catalog->modules.count || test_random(seed) % 8 == 0) {
        struct module_info module = {.name = random_name(catalog, "module", seed)};

        catalog_add_module(catalog, &module);
    }

    uint32_t module = (uint32_t)(test_random(seed) % catalog->modules.count);
    uint32_t function = catalog_function(catalog, random_name(catalog, "function", seed), module);
    uint64_t address = test_random(seed);
    uint32_t location =
        catalog_add_location(catalog, module, address >> test_random(seed) % 64, function);
    struct source_frame frames[2] = {[1] = {.function = function, .line = 7}};

    frames[0].function = catalog_function(catalog, random_name(catalog, "inlined", seed), module);
    frames[0].file = random_name(catalog, "file", seed);
    frames[0].line = (uint32_t)test_random(seed);
    if (test_random(seed) % 2)
        assert_int_equal(catalog_revise_location(catalog, location, frames, 2), 0);
    return location;
}

static struct sample random_sample(struct catalog *catalog, uint64_t *seed)
{
    struct thread_info thread = {.pid = (int32_t)(test_random(seed) % 3) - 1};
    struct sample sample = {.stack = NO_ID};

    thread.tid = (int32_t)(test_random(seed) % 2) * INT32_MAX;
    thread.name = random_name(catalog, "thread", seed);
    thread.process_name = catalog_string(catalog, "process");
    sample.thread = catalog_thread(catalog, &thread);
    sample.time = test_random(seed);
    sample.period = test_random(seed);
    sample.period >>= test_random(seed) % 64;
    sample.event = test_random(seed) % 2;
    sample.cpu = (int32_t)(test_random(seed) % 300) - 1;
    sample.end = test_random(seed) % STACK_END_COUNT;
    sample.methods = test_random(seed) % 8;
    sample.preempted = test_random(seed) % 2;
    for (uint64_t depth = 1 + test_random(seed) % 4; depth; depth--)
        sample.stack = catalog_stack(catalog, sample.stack, random_location(catalog, seed));
    return sample;
}

int memory_file(void)
{
    int fd = memfd_create("recording", 0);

    assert_true(fd >= 0);
    return fd;
}

struct buffer take_contents(int fd)
{
    struct buffer contents = {0};
    size_t size = (size_t)lseek(fd, 0, SEEK_END);

    assert_int_equal(pread(fd, buffer_room(&contents, size), size, 0), size);
    contents.size = size;
    close(fd);
    return contents;
}

struct buffer write_random_recording(struct recipe recipe, struct transcript *expected)
{
    struct catalog *catalog = catalog_new();
    struct recording_writer *writer;
    struct error error;
    int fd = memory_file();

    for (int i = 0; i < 2; i++) {
        struct event_info event = {
            .name = catalog_string(catalog, i ? "page-faults" : "cycles"),
            .totals = {.lost = 5, .throttled = 6, .counted = 7, .has_counted = true},
        };

        catalog_event(catalog, &event);
    }
    assert_int_equal(catalog_add_fact(catalog, "host", "board"), 0);
    assert_int_equal(notices_add_text(&catalog->notices, "a fallback"), 0);
    assert_int_equal(recording_writer_new(fd, "test", catalog, NULL, &writer, &error), 0);

    struct sink *sink = recording_writer_sink(writer);
    for (unsigned flush = 0; flush < recipe.flushes; flush++) {
        for (unsigned i = 0; i < recipe.samples_per_flush; i++) {
            struct sample sample = random_sample(catalog, &recipe.seed);

            assert_int_equal(sink->add_sample(sink, &sample, &error), 0);
            transcribe(catalog, &sample, expected);
        }
        assert_int_equal(sink->flush(sink, &error), 0);
        if (recipe.with_epochs && flush % 2)
            catalog_start_stack_epoch(catalog);
    }
    assert_int_equal(recording_writer_finish(writer, &error), 0);
    recording_writer_free(writer);
    catalog_free(catalog);
    return take_contents(fd);
}

struct reading read_recording(const uint8_t *bytes, size_t size)
{
    struct collector collector = collector_new();
    struct reading reading = {.catalog = catalog_new()};
    FILE *file = fmemopen((void *)bytes, size, "rb");

    assert_non_null(file);
    assert_int_equal(fseek(file, RECORDING_MAGIC_SIZE, SEEK_SET), 0);
    reading.result =
        recording_read(file, "test", reading.catalog, &collector.sink, NULL, &reading.error);
    fclose(file);
    vec_for_each(sample, &collector.samples)
        transcribe(reading.catalog, sample, &reading.transcript);
    vec_free(&collector.samples);
    return reading;
}

bool reading_warns(const struct reading *reading, const char *words)
{
    vec_for_each(notice, &reading->catalog->notices.list)
        if (strstr(notice->text, words))
            return true;
    return false;
}

void transcript_free(struct transcript *transcript)
{
    vec_for_each(line, &transcript->full)
        free(*line);
    vec_for_each(line, &transcript->coarse)
        free(*line);
    vec_free(&transcript->full);
    vec_free(&transcript->coarse);
}

void reading_free(struct reading *reading)
{
    transcript_free(&reading->transcript);
    catalog_free(reading->catalog);
}

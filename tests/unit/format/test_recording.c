/* What is written is read back, and what is cut or damaged never gets a wrong name. */
#include "profiler/format/chunk.h"
#include "tests/unit/format/memory_recording.h"
#include "tests/unit/unit.h"

static const struct recipe small = {
    .seed = 42, .flushes = 4, .samples_per_flush = 5, .with_epochs = true};

TEST(reading_gives_what_was_written)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        /* The last one is large enough to split every table and the samples into chunks. */
        struct recipe recipe = {seed, seed == 40 ? 1 : seed % 7, seed == 40 ? 50000 : 30, seed % 2};
        struct transcript expected = {0};
        struct buffer file = write_random_recording(recipe, &expected);
        struct reading reading = read_recording(file.bytes, file.size);

        assert_int_equal(reading.result, 0);
        assert_false(reading.catalog->incomplete);
        assert_int_equal(reading.transcript.full.count, expected.full.count);
        for (size_t i = 0; i < expected.full.count; i++)
            assert_string_equal(reading.transcript.full.items[i], expected.full.items[i]);
        assert_string_equal(catalog_fact(reading.catalog, "host"), "board");
        assert_int_equal(reading.catalog->notices.list.count, 1);

        /* Totals are repeated at each flush, and must count once. */
        struct event_totals totals = reading.catalog->events.items[1].totals;
        assert_true(totals.lost == 5 && totals.throttled == 6 && totals.counted == 7);
        assert_true(totals.has_counted);
        reading_free(&reading);
        transcript_free(&expected);
        buffer_free(&file);
    }
}

/* Walks the chunks by the documented layout, apart from the reader. */
static size_t whole_sample_chunks(const struct buffer *file, size_t size)
{
    struct cursor cursor = cursor_over(file->bytes, size);
    size_t count = 0;

    for (cursor_take(&cursor, 16); cursor.left;) {
        struct cursor header = cursor_split(&cursor, 28);

        cursor_take(&header, 4);
        uint32_t type = cursor_u32(&header);
        cursor_take(&header, 8);
        cursor_take(&cursor, cursor_u32(&header));
        count += !cursor.failed && type == CHUNK_SAMPLES;
    }
    return count;
}

TEST(a_file_cut_at_any_byte_gives_all_its_whole_chunks)
{
    struct transcript expected = {0};
    struct buffer file = write_random_recording(small, &expected);

    for (size_t size = RECORDING_MAGIC_SIZE; size < file.size; size++) {
        struct reading reading = read_recording(file.bytes, size);
        size_t count = whole_sample_chunks(&file, size) * small.samples_per_flush;

        assert_int_equal(reading.transcript.full.count, count);
        assert_int_equal(reading.result, count ? 0 : -EBADMSG);
        if (count)
            assert_true(reading.catalog->incomplete && reading_warns(&reading, "cut short"));
        else
            assert_non_null(strstr(reading.error.message, "cut short"));
        for (size_t i = 0; i < count; i++)
            assert_string_equal(reading.transcript.full.items[i], expected.full.items[i]);
        reading_free(&reading);
    }
    transcript_free(&expected);
    buffer_free(&file);
}

/* Every name is the one that was written, or "[damaged]". Returns whether all are intact. */
static bool check_names(const char *found, const char *written)
{
    bool intact = true;

    for (int field = 0; *found; field++) {
        size_t found_length = strcspn(found, "|");
        size_t written_length = strcspn(written, "|");
        bool is_name = field >= 2 && (field < 4 || (field - 4) % 3 != 2);

        if (found_length != written_length || memcmp(found, written, found_length) != 0) {
            intact = false;
            assert_int_not_equal(field, 0);
            if (is_name)
                assert_memory_equal(found, "[damaged]", found_length);
        }
        found += found_length + (found[found_length] != 0);
        written += written_length + (written[written_length] != 0);
    }
    return intact && !*written;
}

static const char *written_at_same_time(const struct transcript *expected, const char *line)
{
    vec_for_each(written, &expected->coarse)
        if (strtoull(*written, NULL, 10) == strtoull(line, NULL, 10))
            return *written;
    fail_msg("a sample that was never written: %s", line);
    return "";
}

TEST(damage_at_any_byte_is_noticed_and_gives_no_wrong_name)
{
    struct transcript expected = {0};
    struct buffer file = write_random_recording(small, &expected);
    size_t intact_samples = 0;

    for (size_t offset = RECORDING_MAGIC_SIZE; offset < file.size; offset++) {
        file.bytes[offset] ^= 1U << offset % 8;
        struct reading reading = read_recording(file.bytes, file.size);
        file.bytes[offset] ^= 1U << offset % 8;

        assert_int_equal(reading.result, 0);
        assert_true(reading.catalog->incomplete && reading_warns(&reading, "is damaged"));
        /* One damaged chunk costs one flush's samples at most. */
        assert_in_range(reading.transcript.coarse.count,
                        expected.coarse.count - small.samples_per_flush, expected.coarse.count);
        vec_for_each(line, &reading.transcript.coarse)
            intact_samples += check_names(*line, written_at_same_time(&expected, *line));
        reading_free(&reading);
    }
    assert_true(intact_samples > file.size * expected.coarse.count / 2);
    transcript_free(&expected);
    buffer_free(&file);
}

TEST(repeated_bytes_count_no_sample_twice)
{
    struct transcript expected = {0};
    struct buffer file = write_random_recording(small, &expected);
    struct buffer twice = {0};

    buffer_append(&twice, file.bytes, file.size * 3 / 4);
    buffer_append(&twice, file.bytes, file.size);
    struct reading reading = read_recording(twice.bytes, twice.size);
    assert_int_equal(reading.result, 0);
    assert_true(reading_warns(&reading, "is damaged"));
    assert_in_range(reading.transcript.full.count, 15, expected.full.count);
    reading_free(&reading);
    transcript_free(&expected);
    buffer_free(&twice);
    buffer_free(&file);
}

TEST(the_deepest_stack_survives_although_it_compresses_too_well)
{
    struct catalog *catalog = catalog_new();
    struct event_info event = {0};
    struct module_info module = {0};
    struct thread_info thread = {0};
    struct sample sample = {.stack = NO_ID};
    struct recording_writer *writer;
    struct error error;
    int fd = memory_file();

    catalog_event(catalog, &event);
    catalog_add_module(catalog, &module);
    catalog_thread(catalog, &thread);
    catalog_add_location(catalog, 0, 0, catalog_function(catalog, 0, 0));
    for (int depth = 0; depth < FORMAT_MAX_STACK_DEPTH; depth++)
        sample.stack = catalog_stack(catalog, sample.stack, 0);
    assert_int_equal(recording_writer_new(fd, "test", catalog, NULL, &writer, &error), 0);
    struct sink *sink = recording_writer_sink(writer);
    assert_int_equal(sink->add_sample(sink, &sample, &error), 0);
    assert_int_equal(recording_writer_finish(writer, &error), 0);

    struct buffer file = take_contents(fd);
    struct reading reading = read_recording(file.bytes, file.size);
    assert_int_equal(reading.result, 0);
    assert_int_equal(reading.catalog->stacks.count, FORMAT_MAX_STACK_DEPTH);
    reading_free(&reading);
    buffer_free(&file);
    recording_writer_free(writer);
    catalog_free(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_gives_what_was_written),
        cmocka_unit_test(a_file_cut_at_any_byte_gives_all_its_whole_chunks),
        cmocka_unit_test(damage_at_any_byte_is_noticed_and_gives_no_wrong_name),
        cmocka_unit_test(repeated_bytes_count_no_sample_twice),
        cmocka_unit_test(the_deepest_stack_survives_although_it_compresses_too_well),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

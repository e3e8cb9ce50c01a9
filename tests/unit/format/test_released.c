/* What release 1.0 said by its wording, later files say outright. Both read the same. */
#include "notice/released.h"
#include "profiler/format/chunk.h"
#include "tests/unit/format/memory_recording.h"
#include "tests/unit/unit.h"

static struct buffer write_catalog(struct catalog *catalog)
{
    struct recording_writer *writer;
    struct error error;
    int fd = memory_file();

    assert_int_equal(recording_writer_new(fd, "test", catalog, NULL, &writer, &error), 0);
    assert_int_equal(recording_writer_finish(writer, &error), 0);
    recording_writer_free(writer);
    catalog_free(catalog);
    return take_contents(fd);
}

static size_t count_chunks(const struct buffer *file, enum chunk_type wanted)
{
    struct cursor cursor = cursor_over(file->bytes + 16, file->size - 16);
    size_t count = 0;

    while (cursor.left) {
        struct cursor header = cursor_split(&cursor, 28);

        cursor_take(&header, 4);
        count += cursor_u32(&header) == wanted;
        cursor_take(&header, 8);
        cursor_take(&cursor, cursor_u32(&header));
    }
    return count;
}

TEST(the_wording_of_the_first_release_gives_topic_and_subject)
{
    static const struct {
        const char *text;
        enum notice_topic topic;
        const char *subject;
    } cases[] = {
        {"names or lines are missing in a.so: /a.so was overwritten", TOPIC_MODULE_INCOMPLETE,
         "a.so"},
        {"names may be missing in my app: the file was deleted: so", TOPIC_MODULE_INCOMPLETE,
         "my app"},
        {"inlined calls are missing in b: its .dwo files", TOPIC_MODULE_INCOMPLETE, "b"},
        {"lines are missing in c: its debug information is damaged", TOPIC_MODULE_INCOMPLETE, "c"},
        {"no names for /opt/d: not found", TOPIC_MODULE_UNUSABLE, "/opt/d"},
        {"no names for 7 more modules either", TOPIC_MODULE_UNUSABLE, ""},
        {"reading debug information was interrupted, so", TOPIC_LINES_INTERRUPTED, ""},
        {"sampling cpu-clock instead of cycles: no PMU: none", TOPIC_MACHINE, "no usable PMU"},
        {"debuginfod failed: lines are missing in e: no", TOPIC_GENERAL, NULL},
        {"", TOPIC_GENERAL, NULL},
    };
    struct notices notices = {0};

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_int_equal(notices_add_released(&notices, cases[i].text), 0);
        assert_string_equal(notices.list.items[i].text, cases[i].text);
        assert_int_equal(notices.list.items[i].topic, cases[i].topic);
        if (cases[i].subject)
            assert_string_equal(notices.list.items[i].subject, cases[i].subject);
        else
            assert_null(notices.list.items[i].subject);
    }
    notices_withdraw(&notices, TOPIC_MODULE_INCOMPLETE, "my app");
    assert_int_equal(notices.list.count, ARRAY_COUNT(cases) - 1);
    assert_string_equal(notices.list.items[1].subject, "b");
    notices_free(&notices);
}

TEST(a_topic_is_kept_however_its_notice_is_worded)
{
    static const struct notice_kind reworded = {"{subject} lacks something",
                                                TOPIC_MODULE_INCOMPLETE};
    struct catalog *catalog = catalog_new();

    assert_int_equal(notices_add_text(&catalog->notices, "first"), 0);
    assert_int_equal(notices_add(&catalog->notices, NOTICE(reworded, .subject = "a: b")), 0);
    assert_int_equal(notices_add(&catalog->notices, NOTICE(reworded, .subject = "c")), 0);

    struct buffer file = write_catalog(catalog);
    struct reading reading = read_recording(file.bytes, file.size);
    struct notices *notices = &reading.catalog->notices;
    assert_int_equal(reading.result, 0);
    assert_int_equal(notices->list.count, 3);
    notices_withdraw(notices, TOPIC_MODULE_INCOMPLETE, "a: b");
    assert_int_equal(notices->list.count, 2);
    assert_int_equal(notices->list.items[0].topic, TOPIC_GENERAL);
    assert_int_equal(notices->list.items[1].topic, TOPIC_MODULE_INCOMPLETE);
    assert_string_equal(notices->list.items[1].text, "c lacks something");
    reading_free(&reading);
    buffer_free(&file);
}

TEST(a_topic_of_a_later_release_or_of_no_notice_is_ignored)
{
    static const struct {
        enum chunk_type type;
        const char *bytes;
        size_t size;
    } chunks[] = {
        {CHUNK_NOTICES, "\0only", 6},
        {CHUNK_TOPICS, "\0\143app", 6},
        {CHUNK_TOPICS, "\5\1app", 6},
        {CHUNK_END, "", 1},
    };
    struct chunk_encoder encoder = {0};

    chunk_encode_file_header(&encoder);
    for (size_t i = 0; i < ARRAY_COUNT(chunks); i++)
        chunk_encode(&encoder, chunks[i].type,
                     &(struct buffer){.bytes = (uint8_t *)chunks[i].bytes, .size = chunks[i].size});

    struct reading reading = read_recording(encoder.out.bytes, encoder.out.size);
    assert_int_equal(reading.result, 0);
    assert_int_equal(reading.catalog->notices.list.count, 1);
    assert_int_equal(reading.catalog->notices.list.items[0].topic, TOPIC_GENERAL);
    reading_free(&reading);
    chunk_encoder_free(&encoder);
}

TEST(a_function_is_unnamed_by_its_flag_or_else_by_its_spelling)
{
    static const struct {
        const char *name;
        bool is_unnamed, needs_flags;
    } cases[] = {
        {"app+0x10", true, false}, {"main", false, false},    {"lambda+0x10", false, false},
        {"app", false, false},     {"app+0x10", false, true}, {"code at 16", true, true},
    };

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct catalog *catalog = catalog_new();
        string_id name = catalog_string(catalog, cases[i].name);

        catalog_add_module(catalog, &(struct module_info){.name = catalog_string(catalog, "app")});
        (cases[i].is_unnamed ? catalog_unnamed_function : catalog_function)(catalog, name, 0);

        struct buffer file = write_catalog(catalog);
        struct reading reading = read_recording(file.bytes, file.size);
        assert_int_equal(count_chunks(&file, CHUNK_FUNCTION_FLAGS), cases[i].needs_flags);
        assert_int_equal(reading.catalog->functions.items[0].is_unnamed, cases[i].is_unnamed);
        reading_free(&reading);
        buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wording_of_the_first_release_gives_topic_and_subject),
        cmocka_unit_test(a_topic_is_kept_however_its_notice_is_worded),
        cmocka_unit_test(a_topic_of_a_later_release_or_of_no_notice_is_ignored),
        cmocka_unit_test(a_function_is_unnamed_by_its_flag_or_else_by_its_spelling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

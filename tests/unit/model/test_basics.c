/* The header-only basics that every layer rests on. */
#include "internal/buffer.h"
#include "internal/cursor.h"
#include "internal/hash.h"
#include "internal/shell.h"
#include "internal/spelling.h"
#include "tests/unit/unit.h"

TEST(numbers_survive_a_round_trip)
{
    static const uint64_t values[] = {0, 127, 128, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX};
    struct buffer buffer = {0};

    for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
        buffer_varint(&buffer, values[i]);
        buffer_delta(&buffer, values[i]);
        buffer_uint(&buffer, values[i], 8);
    }
    struct cursor cursor = cursor_over(buffer.bytes, buffer.size);
    for (size_t i = 0; i < ARRAY_COUNT(values); i++) {
        assert_true(cursor_varint(&cursor) == values[i]);
        assert_true(cursor_delta(&cursor) == values[i]);
        assert_true(cursor_u64(&cursor) == values[i]);
    }
    assert_true(cursor.left == 0 && !cursor.failed);
    buffer_free(&buffer);
}

TEST(a_cursor_fails_for_good_at_the_end)
{
    static const uint8_t bytes[] = {0x81, 0x82, 0x83};
    const struct cursor fresh = cursor_over(bytes, sizeof(bytes));
    struct cursor cursor = fresh;

    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
    cursor = fresh;
    assert_true(cursor_varint(&cursor) == 0 && cursor.failed);
    cursor = fresh;
    assert_true(cursor_string(&cursor)[0] == 0 && cursor.failed);
    cursor = fresh;
    assert_null(cursor_take_array(&cursor, 1ULL << 61, 8)); /* the product wraps to 0 */
    cursor = fresh;
    assert_null(cursor_take(&cursor, (1ULL << 32) + 1)); /* 1 in a 32-bit size_t */
}

static bool index_find(struct hash_index *index, uint32_t id, bool remove)
{
    /* Few hashes, all near the table's end, make long runs that wrap around. */
    struct hash_probe probe = hash_probe(UINT32_MAX - id % 13);
    uint32_t found;

    while ((found = hash_index_next(index, &probe)) != NO_ID && found != id)
        ;
    if (found == id && remove)
        hash_index_remove(index, &probe);
    return found == id;
}

TEST(removing_from_an_index_hides_no_other_entry)
{
    struct hash_index index = {0};
    bool present[100] = {0};
    uint64_t seed = 1;

    for (int step = 0; step < 2000; step++) {
        uint32_t id = test_random(&seed) % ARRAY_COUNT(present);

        if (present[id])
            assert_true(index_find(&index, id, true));
        else
            assert_int_equal(hash_index_add(&index, UINT32_MAX - id % 13, id), 0);
        present[id] = !present[id];
        for (uint32_t other = 0; other < ARRAY_COUNT(present); other++)
            assert_int_equal(index_find(&index, other, false), present[other]);
    }
    hash_index_free(&index);
}

TEST(only_a_close_name_is_suggested)
{
    struct spelling spelling = {.typed = "CYLCES"};

    spelling_offer(&spelling, "branches");
    assert_null(spelling.nearest);
    spelling_offer(&spelling, "cycles");
    assert_string_equal(spelling.nearest, "cycles");
}

TEST(shell_words_are_quoted_where_needed)
{
    struct buffer line = {0};

    shell_append_word(&line, "./a.out");
    shell_append_word(&line, "");
    shell_append_word(&line, "it's $HOME");
    assert_string_equal(buffer_text(&line), "./a.out '' 'it'\\''s $HOME'");
    buffer_free(&line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_survive_a_round_trip),
        cmocka_unit_test(a_cursor_fails_for_good_at_the_end),
        cmocka_unit_test(removing_from_an_index_hides_no_other_entry),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(shell_words_are_quoted_where_needed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

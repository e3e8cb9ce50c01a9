/* The index of a jitdump, against a search through every record. */
#include <stdio.h>

#include "internal/buffer.h"
#include "symbolize/jit/jitdump.h"
#include "tests/unit/unit.h"

#define CODE_COUNT 2000
#define SPACE (4 << 20)

struct placed {
    uint64_t start, size;
    unsigned number;
};

static void add_words(struct buffer *file, const uint64_t *words, size_t count)
{
    buffer_append(file, words, count * sizeof(*words));
}

static void add_header(struct buffer *file)
{
    add_words(file, (uint64_t[]){UINT64_C(0x14a695444), 40, 0, 0, 0}, 5);
}

/* Its name and its one line are its number. The record has none of the code's bytes. */
static void add_load(struct buffer *file, struct placed code, uint64_t time)
{
    char name[8] = {0};

    snprintf(name, sizeof(name), "%u", code.number % 1000000);
    add_words(
        file,
        (uint64_t[]){UINT64_C(56) << 32 | 2, time, code.start, 1, code.start, code.number, 'f'}, 7);
    add_words(file,
              (uint64_t[]){UINT64_C(64) << 32, time, 0, 0, code.start, code.size, code.number}, 7);
    buffer_append(file, name, sizeof(name));
}

static void add_move(struct buffer *file, struct placed code, uint64_t time)
{
    add_words(
        file,
        (uint64_t[]){UINT64_C(64) << 32 | 1, time, 0, 0, 0, code.start, code.size, code.number}, 8);
}

static const struct jitdump_function *function_at(struct jitdump *dump, uint64_t address,
                                                  uint64_t time)
{
    const struct jitdump_code *code = jitdump_find(dump, address, time);
    const struct jitdump_function *function = NULL;

    if (code)
        assert_int_equal(jitdump_read(dump, code, &function), 0);
    return function;
}

TEST(an_address_has_the_code_that_was_last_loaded_or_moved_there)
{
    static struct placed codes[CODE_COUNT]; /* by time */
    struct buffer file = {0};
    struct jitdump dump = {0};
    uint64_t seed = 5;

    add_header(&file);
    for (unsigned i = 0; i < CODE_COUNT; i++) {
        bool is_move = i > CODE_COUNT / 2 && i % 3 == 0;

        codes[i] = is_move
                       ? codes[test_random(&seed) % i]
                       : (struct placed){.size = 1 + test_random(&seed) % 9000, .number = i + 1};
        codes[i].start = test_random(&seed) % SPACE;
        (is_move ? add_move : add_load)(&file, codes[i], i);
        assert_int_equal(jitdump_feed(&dump, cursor_over(file.bytes, file.size)), 0);
    }
    for (int round = 0; round < 5000; round++) {
        uint64_t address = test_random(&seed) % SPACE, time = test_random(&seed) % CODE_COUNT;
        const struct jitdump_function *function = function_at(&dump, address, time);
        unsigned expected = 0;
        const char *source;

        for (unsigned i = 0; i < CODE_COUNT && (i <= time || !expected); i++)
            if (address - codes[i].start < codes[i].size)
                expected = codes[i].number;
        assert_int_equal(function ? strtol(function->name, NULL, 10) : 0, expected);
        assert_int_equal(function ? jitdump_line(&dump, function, address, &source) : 0, expected);
    }
    assert_int_equal(dump.bad_records, 0);
    jitdump_free(&dump);
    buffer_free(&file);
}

TEST(overwriting_the_file_loses_only_what_was_never_asked_for)
{
    struct buffer file = {0};
    struct jitdump dump = {0};

    add_header(&file);
    add_load(&file, (struct placed){0x100, 16, 1}, 1);
    add_load(&file, (struct placed){0x200, 16, 2}, 2);
    assert_int_equal(jitdump_feed(&dump, cursor_over(file.bytes, file.size)), 0);
    assert_string_equal(function_at(&dump, 0x100, 5)->name, "1");

    file.size = 0;
    add_header(&file);
    add_load(&file, (struct placed){0x100, 16, 3}, 3);
    add_load(&file, (struct placed){0x200, 16, 4}, 4);
    assert_string_equal(function_at(&dump, 0x100, 5)->name, "1");
    assert_null(function_at(&dump, 0x200, 5));
    assert_null(function_at(&dump, 0x201, 5));
    assert_int_equal(dump.lost_functions, 1);
    jitdump_free(&dump);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_has_the_code_that_was_last_loaded_or_moved_there),
        cmocka_unit_test(overwriting_the_file_loses_only_what_was_never_asked_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

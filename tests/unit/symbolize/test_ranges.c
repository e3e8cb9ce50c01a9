/* The two indexes of address ranges, against a search through every range. */
#include <inttypes.h>

#include "symbolize/elf/spans.h"
#include "symbolize/jit/jit_map.h"
#include "tests/unit/unit.h"

#define RANGE_COUNT 300
#define SPACE 5000
#define BASE UINT64_C(0xfffffc00) /* so that the ranges straddle 4 GiB */

struct range {
    uint64_t start, size;
};

static void make_ranges(struct range *ranges)
{
    uint64_t seed = 7;

    for (size_t i = 0; i < RANGE_COUNT; i++) {
        ranges[i].start = BASE + test_random(&seed) % SPACE;
        ranges[i].size = test_random(&seed) % (i % 50 ? 20 : 400);
    }
}

TEST(spans_give_the_range_that_starts_last)
{
    struct range ranges[RANGE_COUNT];
    struct spans spans = {0};

    make_ranges(ranges);
    for (uint32_t i = 0; i < RANGE_COUNT; i++)
        assert_int_equal(spans_add(&spans, ranges[i].start, ranges[i].size, i), 0);
    assert_int_equal(spans_sort(&spans), 0);
    for (uint64_t address = BASE - 1; address < BASE + SPACE; address++) {
        const struct span *span = spans_find(&spans, address);
        int expected = -1;

        for (int i = 0; i < RANGE_COUNT; i++)
            if (address - ranges[i].start < ranges[i].size &&
                (expected < 0 || ranges[i].start >= ranges[expected].start))
                expected = i;
        assert_int_equal(span ? (int)span->id : -1, expected);
    }
    spans_free(&spans);
}

static void feed(struct jit_map *map, const char *text, uint64_t written_at)
{
    assert_int_equal(jit_map_feed(map, (const uint8_t *)text, strlen(text), written_at), 0);
}

static const char *name_at(struct jit_map *map, uint64_t address, uint64_t time)
{
    assert_int_equal(jit_map_advance(map, time), 0);

    const struct jit_code *code = jit_map_find(map, address);
    return code ? jit_map_name(map, code) : "-1";
}

TEST(a_jit_map_gives_the_last_line_that_covers_an_address)
{
    struct range ranges[RANGE_COUNT];
    struct jit_map map = {0};
    char line[64];

    make_ranges(ranges);
    for (int i = 0; i < RANGE_COUNT; i++) {
        snprintf(line, sizeof(line), "%" PRIx64 " %" PRIx64 " %d\n", ranges[i].start,
                 ranges[i].size, i);
        feed(&map, line, 0);
    }
    for (uint64_t address = BASE - 1; address < BASE + SPACE; address++) {
        int expected = -1;

        for (int i = 0; i < RANGE_COUNT; i++)
            if (address - ranges[i].start < ranges[i].size)
                expected = i;
        assert_int_equal(strtol(name_at(&map, address, 0), NULL, 10), expected);
    }
    jit_map_free(&map);
}

TEST(new_code_takes_an_address_only_from_the_time_of_its_line)
{
    struct jit_map map = {0};

    feed(&map, "100 10 old\n", 10);
    feed(&map, "100 10 new\n200 10 unrelated\n300 10 unfini", 20);
    assert_string_equal(name_at(&map, 0x100, 5), "old");
    assert_string_equal(name_at(&map, 0x100, 19), "old");
    assert_string_equal(name_at(&map, 0x200, 19), "unrelated");
    assert_string_equal(name_at(&map, 0x100, 20), "new");
    assert_string_equal(name_at(&map, 0x300, 20), "-1");
    feed(&map, "shed\r\n-1 10 negative\nffffffffffffffff 2 wraps\n400 10\n\n", 30);
    assert_string_equal(name_at(&map, 0x300, 30), "unfinished");
    assert_int_equal(map.bad_lines, 3);
    jit_map_free(&map);
}

/* Enough names to be compressed, and enough ranges for many runs. */
TEST(a_large_jit_map_agrees_with_an_array_and_forgets_what_is_replaced)
{
    enum {
        ADDRESSES = 200000,
        LINES = 100000
    };
    static int truth[ADDRESSES + 100];
    struct jit_map map = {0};
    uint64_t seed = 11;
    char line[256];

    for (int i = 1; i <= LINES; i++) {
        uint64_t start = test_random(&seed) % ADDRESSES;
        uint64_t size = 1 + test_random(&seed) % (i % 100 ? 3 : 100);

        snprintf(line, sizeof(line), "%" PRIx64 " %" PRIx64 " %-80d.\n", BASE + start, size, i);
        feed(&map, line, (uint64_t)i);
        assert_int_equal(jit_map_advance(&map, (uint64_t)i / 2), 0);
        while (size--)
            truth[start + size] = i;
    }
    for (uint64_t at = 0; at < ADDRESSES; at += 37)
        assert_int_equal(strtol(name_at(&map, BASE + at, LINES), NULL, 10),
                         truth[at] ? truth[at] : -1);
    assert_in_range(map.names.closed_bytes, 1, 5 << 20);
    feed(&map, "0 200000000 all\n", 0);
    assert_string_equal(name_at(&map, BASE, LINES), "all");
    assert_int_equal(map.names.closed_bytes, 0);
    assert_int_equal(map.current.runs.count, 1);
    jit_map_free(&map);
}

TEST(a_line_that_waits_names_only_unused_addresses)
{
    struct jit_map map = {0};

    feed(&map, "110 10 old\n", 10);
    feed(&map, "100 30 new\n", 20);
    feed(&map, "100 8 newest\n", 30);
    assert_string_equal(name_at(&map, 0x100, 15), "new");
    assert_string_equal(name_at(&map, 0x110, 15), "old");
    assert_string_equal(name_at(&map, 0x120, 15), "new");
    assert_string_equal(name_at(&map, 0x100, 29), "new");
    assert_string_equal(name_at(&map, 0x100, 30), "newest");
    jit_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_give_the_range_that_starts_last),
        cmocka_unit_test(a_jit_map_gives_the_last_line_that_covers_an_address),
        cmocka_unit_test(new_code_takes_an_address_only_from_the_time_of_its_line),
        cmocka_unit_test(a_large_jit_map_agrees_with_an_array_and_forgets_what_is_replaced),
        cmocka_unit_test(a_line_that_waits_names_only_unused_addresses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

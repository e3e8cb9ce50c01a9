#include "symbolize/address_space.h"
#include "tests/unit/unit.h"

#define SPACE_SIZE 64

/* The truth is an array that holds each address's file offset, or 0. */
TEST(a_mapping_replaces_exactly_what_it_overlaps)
{
    uint64_t seed = 7;

    for (int round = 0; round < 200; round++) {
        struct address_space space = {0};
        struct address_space copy = {0};
        uint64_t truth[SPACE_SIZE] = {0};

        for (uint64_t step = 1; step <= 12; step++) {
            struct mapping mapping = {.start = test_random(&seed) % SPACE_SIZE};

            mapping.end = mapping.start + test_random(&seed) % (SPACE_SIZE + 1 - mapping.start);
            mapping.file_offset = step * 1000;
            assert_int_equal(address_space_map(&space, &mapping), 0);
            for (uint64_t address = mapping.start; address < mapping.end; address++)
                truth[address] = mapping.file_offset + address - mapping.start;

            assert_int_equal(address_space_copy(&copy, &space), 0);
            for (uint64_t address = 0; address < SPACE_SIZE; address++) {
                const struct mapping *found = address_space_find(&copy, address);

                assert_int_equal(found ? found->file_offset + address - found->start : 0,
                                 truth[address]);
            }
        }
        address_space_free(&space);
        address_space_free(&copy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_replaces_exactly_what_it_overlaps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

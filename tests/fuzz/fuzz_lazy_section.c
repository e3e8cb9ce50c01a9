/*
 * The input is a section's size in 3 bytes, 8 places to read in 2 bytes each, and a zlib stream.
 * Whatever zlib accepts must read the same in any order.
 */
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "symbolize/elf/lazy_section.h"
#include "symbolize/elf/mapped.h"
#include "tests/fuzz/fuzz.h"

#define MAX_BYTES (1 << 18)
#define PLACE_COUNT 8

static void read_at(struct lazy_section *section, const uint8_t *bytes, const uint8_t *expected,
                    uint64_t offset)
{
    struct section_extent unit = lazy_section_unit_at(section, offset);

    lazy_section_hold(section, unit);
    if (expected && !lazy_section_error(section) && unit.size &&
        memcmp(bytes + offset, expected + offset, (size_t)unit.size) != 0)
        abort();
    lazy_section_release(section, unit);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t whole[MAX_BYTES];
    struct cursor input = cursor_over(data, size);
    size_t stated = (size_t)cursor_uint(&input, 3) % MAX_BYTES;
    struct cursor places = cursor_split(&input, PLACE_COUNT * sizeof(uint16_t));
    struct mapped memory;
    uLongf length = sizeof(whole);

    if (input.failed || mapped_reserve(&memory, stated))
        return 0;

    bool is_sound = uncompress(whole, &length, input.at, input.left) == Z_OK && length == stated;
    struct lazy_section *section =
        lazy_section_new(input, memory.bytes, stated, (size_t)getpagesize(), NULL);
    while (section && places.left)
        read_at(section, memory.bytes, is_sound ? whole : NULL, cursor_u16(&places) * UINT64_C(4));
    if (is_sound && lazy_section_error(section))
        abort();
    lazy_section_free(section);
    mapped_close(&memory);
    return 0;
}

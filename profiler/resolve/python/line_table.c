#include "profiler/resolve/python/line_table.h"

#define NO_LINE_IN_3_10 (-128)

/* The kinds of entry from 3.11 on. Those below ONE_LINE stay on the same line. */
enum {
    ONE_LINE = 10, /* this and the next two move on by 0, 1 and 2 lines */
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15,
};

/* Pairs of (bytes to the next line's start, change of line). The last line has no pair. */
static uint32_t line_in_3_9(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t start = 0; table.left;) {
        start += cursor_u8(&table);
        if (start > offset)
            break;
        line += (uint32_t)(int8_t)cursor_u8(&table);
    }
    return line;
}

/* Pairs of (bytes covered, change of line). */
static uint32_t line_in_3_10(struct cursor table, uint32_t first_line, uint64_t offset)
{
    uint32_t line = first_line;

    for (uint64_t end = 0; table.left;) {
        end += cursor_u8(&table);

        int8_t change = (int8_t)cursor_u8(&table);
        if (change != NO_LINE_IN_3_10)
            line += (uint32_t)change;
        if (end > offset)
            return change == NO_LINE_IN_3_10 ? first_line : line;
    }
    return 0;
}

/* Six bits in each byte, the lowest first; bit 6 says that more follow. The sign is in bit 0. */
static uint32_t take_line_change(struct cursor *table)
{
    uint32_t value = 0;

    for (unsigned shift = 0, byte = 64; (byte & 64) && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 63) << shift;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the kind, and the instructions covered.
 */
static uint32_t line_from_3_11(struct cursor table, uint32_t first_line, uint64_t offset)
{
    uint32_t line = first_line;

    for (uint64_t end = 0; table.left;) {
        unsigned head = cursor_u8(&table), kind = head >> 3 & 15;

        if (!(head & 128))
            continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += take_line_change(&table);
        else if (kind >= ONE_LINE && kind != NO_LOCATION)
            line += kind - ONE_LINE;
        end += 2 * (uint64_t)((head & 7) + 1);
        if (end > offset && !table.failed)
            return kind == NO_LOCATION || !line ? first_line : line;
    }
    return 0;
}

uint32_t python_line_at(struct cursor table, unsigned minor, uint32_t first_line, int32_t offset)
{
    if (offset < 0)
        return first_line;
    if (minor <= 9)
        return line_in_3_9(table, first_line, (uint64_t)offset);
    return (minor == 10 ? line_in_3_10 : line_from_3_11)(table, first_line, (uint64_t)offset);
}

/* The input is .debug_line, and its string sections too. */
#include "symbolize/dwarf/line_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t addresses[] = {0, 2, 0x1000, 0x1001, 0x1010, 0x1100, UINT64_MAX};
    struct cursor bytes = cursor_over(data, size);
    struct line_sections sections = {bytes, bytes, bytes};
    struct line_row rows[ARRAY_COUNT(addresses)] = {0};
    struct line_table table;

    line_table_open(&table, &sections, 0, "/build");
    line_table_find(&table, addresses, ARRAY_COUNT(addresses), rows);
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
        line_table_path(&table, rows[i].file);
    line_table_close(&table);
    return 0;
}

/*
 * The input is a run of a Python reader's messages, each after its 16-bit size. It also serves as a
 * line table of every format.
 */
#include "profiler/resolve/python/line_table.h"
#include "profiler/resolve/python/readings.h"
#include "symbolize/elf/image.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct python_codes codes = {0};
    struct python_readings readings = {.tolerance = 1000, .codes = &codes};

    for (struct cursor rest = cursor_over(data, size); rest.left;) {
        struct cursor message = cursor_split(&rest, cursor_u16(&rest));
        struct cursor head = cursor_from(message, 4);
        int32_t tid = (int32_t)cursor_u32(&head);

        python_readings_receive(&readings, message);
        python_readings_find(&readings, 0, tid, cursor_u64(&head));
    }
    python_readings_free(&readings);
    python_codes_free(&codes);
    for (unsigned minor = PYTHON_OLDEST_MINOR; minor <= 11; minor++)
        python_line_at(cursor_over(data, size), minor, 1, (int32_t)(size % 4096));
    return 0;
}

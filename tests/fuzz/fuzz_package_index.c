/* The input is the .debug_cu_index of a .dwp package, and its other sections too. */
#include <stdlib.h>

#include "symbolize/dwarf/package_index.h"
#include "tests/fuzz/fuzz.h"

#define FIRST_IDS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    struct cursor ids = bytes;

    for (size_t i = 0; i < FIRST_IDS; i++) {
        struct package_unit unit = {bytes, bytes, bytes, bytes};

        if (package_index_narrow(bytes, cursor_u64(&ids), &unit) &&
            unit.info.at + unit.info.left > data + size)
            abort();
    }
    return 0;
}

/* The input is a .debug_aranges section. */
#include <stdlib.h>

#include "symbolize/dwarf/unit_index.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t addresses[] = {0, 0x1000, 0x1140, UINT32_MAX, UINT64_MAX};
    struct unit_index some = {0}, none = {0};

    /* Asking for addresses can only rule out fewer units. */
    if (!unit_index_read(&some, cursor_over(data, size), addresses, ARRAY_COUNT(addresses)) &&
        !unit_index_read(&none, cursor_over(data, size), addresses, 0))
        vec_for_each(unit, &some.is_wanted.entries)
            if (unit_index_rules_out(&some, unit->key) && !unit_index_rules_out(&none, unit->key))
                abort();
    unit_index_free(&some);
    unit_index_free(&none);
    return 0;
}

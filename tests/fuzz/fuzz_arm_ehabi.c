/* The first byte is the number of index entries; the rest is a segment that begins with them. */
#include "symbolize/unwind/arm/ehabi.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint32_t start = 0x1000;
    struct arm_ehabi tables;
    struct arm_frame frame;

    if (!size || 8U * data[0] > size - 1)
        return 0;
    tables.index = (struct arm_span){data + 1, start, 8U * data[0]};
    tables.segment = (struct arm_span){data + 1, start, size - 1};
    for (uint32_t address = 0; address < 2 * start; address += 0x100)
        if (arm_ehabi_frame(&tables, address, &frame) && frame.cfa_register >= ARM_PC)
            __builtin_trap();
    return 0;
}

/* The first byte holds flags and the second a site; the rest is code. */
#include "symbolize/unwind/arm/analysis.h"
#include "symbolize/unwind/arm/function.h"
#include "symbolize/unwind/arm/landmarks.h"
#include "tests/fuzz/fuzz.h"

enum {
    IS_THUMB = 1,
    IS_CALLER = 2,
    HAS_SYMBOL = 4,
    AT_ZERO = 8,
    AT_TOP = 16
};

/* The walk indexes its registers with these numbers. */
static void check(const struct arm_frame *frame)
{
    if (frame->cfa_register >= ARM_PC || frame->caller[ARM_PC].kind == ARM_LOST)
        __builtin_trap();
    for (int number = 0; number < ARM_REGISTER_COUNT; number++)
        if (frame->caller[number].kind == ARM_IN_REGISTER &&
            (unsigned)frame->caller[number].where >= ARM_PC)
            __builtin_trap();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct arm_search search;
    struct cursor input = cursor_over(data, size);
    unsigned flags = cursor_u8(&input), offset = 2U * cursor_u8(&input);
    uint32_t length = input.left;
    uint32_t start = flags & AT_ZERO ? 0 : flags & AT_TOP ? (UINT32_MAX - length) & ~3U : 0x10000;
    uint32_t first = start | (flags & IS_THUMB);
    struct arm_question question = arm_question(
        &search, (struct arm_span){input.at, start, length},
        (struct arm_site){first + offset, flags & IS_CALLER},
        (struct arm_entry){.address = first, .end = flags & HAS_SYMBOL ? start + length : 0});
    struct arm_frame frame;

    memset(&search, 0, sizeof(search));
    if (arm_derive_frame(&question, &frame) == ARM_FROM_INSTRUCTIONS)
        check(&frame);
    if (arm_derive_if_skipped(&question, &frame) == ARM_FROM_INSTRUCTIONS)
        check(&frame);
    if (arm_derive_in_other_set(&question, &frame) == ARM_FROM_INSTRUCTIONS)
        check(&frame);
    if (arm_recognize_landmark(&question, &frame) == ARM_SIGNAL_FRAME)
        check(&frame);
    arm_frame_is_changing(&question);
    arm_register_above_sp(&question, ARM_THUMB_FP, &(int32_t){0});
    arm_follows_clone(&question);
    arm_function_start(&search, &question.code, start + offset + !!(flags & IS_CALLER));
    arm_follows_call(&question.code, question.site.address);
    arm_entry_code_size(&question.code, first);
    return 0;
}

/* Calls, signal returns, thread starts and epilogues, each known by a few instructions. */
#include "symbolize/unwind/arm/landmarks.h"
#include "tests/unit/symbolize/arm_frames.h"

#define START 0x8000U
#define THUMB 1U
#define SPAN(array) ((struct arm_span){(const uint8_t *)(array), START, sizeof(array)})
#define SAMPLED(array, offset) arm_ask(SPAN(array), (struct arm_site){START + (offset), false})
#define RETURNING(array, offset) arm_ask(SPAN(array), (struct arm_site){START + (offset), true})

TEST(a_return_address_follows_a_call_in_its_own_set)
{
    /* bl; blx label; blx r3; b.w; bx r3 */
    static const uint16_t thumb[] = {0xf000, 0xf800, 0xf000, 0xe800,
                                     0x4798, 0xf000, 0xb800, 0x4718};
    /* blne; blx label; blx r3; mov lr, pc; ldr pc, [r3]; b; bx r3 */
    static const uint32_t arm[] = {0x1b000000, 0xfa000000, 0xe12fff33, 0xe1a0e00f,
                                   0xe593f000, 0xea000000, 0xe12fff13};

    for (uint32_t offset = 0; offset <= 32; offset += 2) {
        assert_int_equal(arm_follows_call(&SPAN(thumb), START + offset + THUMB),
                         offset == 4 || offset == 8 || offset == 10);
        assert_int_equal(arm_follows_call(&SPAN(arm), START + offset),
                         offset == 4 || offset == 8 || offset == 12 || offset == 20);
    }
}

TEST(a_restorer_has_the_kernels_frame)
{
    static const uint16_t plain[] = {0xf04f, 0x0777, 0xdf00};        /* mov.w r7, #119; svc 0 */
    static const uint32_t with_siginfo[] = {0xe3a070ad, 0xef000000}; /* mov r7, #173; svc 0 */
    struct arm_frame frame;

    assert_int_equal(arm_recognize_landmark(RETURNING(plain, THUMB), &frame), ARM_SIGNAL_FRAME);
    assert_int_equal(frame.cfa_offset + frame.caller[ARM_PC].where, 92);
    assert_int_equal(arm_recognize_landmark(SAMPLED(plain, 4), &frame), ARM_SIGNAL_FRAME);
    assert_int_equal(arm_recognize_landmark(RETURNING(with_siginfo, 0), &frame), ARM_SIGNAL_FRAME);
    assert_int_equal(frame.cfa_offset + frame.caller[0].where, 160);
}

TEST(clone_starts_a_thread)
{
    /* mov.w r7, #120; svc 0; cmp r0, #0; beq 1f; bx lr; 1: blx ip; mov.w r7, #1; svc 0 */
    static const uint16_t clone[] = {0xf04f, 0x0778, 0xdf00, 0x2800, 0xd000,
                                     0x4770, 0x47e0, 0xf04f, 0x0701, 0xdf00};
    struct arm_frame frame;

    assert_int_equal(arm_recognize_landmark(RETURNING(clone, 14 + THUMB), &frame),
                     ARM_THREAD_START);
    assert_int_equal(arm_recognize_landmark(SAMPLED(clone, 4), &frame), ARM_DECLINED);
    assert_int_equal(arm_recognize_landmark(SAMPLED(clone, 12), &frame), ARM_THREAD_START);
    assert_false(arm_follows_clone(SAMPLED(clone, 4)));
    assert_true(arm_follows_clone(SAMPLED(clone, 6)));
    assert_true(arm_follows_clone(SAMPLED(clone, 8)));
}

TEST(a_call_before_exit_starts_no_thread_outside_clone)
{
    static const uint16_t code[] = {0xb508, 0x4798, 0xf04f, 0x0701, 0xdf00};
    struct arm_frame frame;

    assert_int_equal(arm_recognize_landmark(RETURNING(code, 4 + THUMB), &frame), ARM_DECLINED);
}

TEST(a_planted_return_address_starts_a_fiber)
{
    /* adr r1, 1f; str r1, [r0]; bx lr; 1: mov r0, #0; bl exit; push {r4, lr} */
    static const uint32_t code[] = {0xe28f1004, 0xe5801000, 0xe12fff1e,
                                    0xe3a00000, 0xebfffff0, 0xe92d4010};
    struct arm_frame frame;

    for (uint32_t offset = 0; offset < sizeof(code); offset += 4)
        assert_int_equal(arm_recognize_landmark(RETURNING(code, offset), &frame),
                         offset == 12 ? ARM_THREAD_START : ARM_DECLINED);
}

TEST(the_prologue_places_a_frame_pointer_unless_the_frame_grows)
{
    /* push {r7, lr}; sub sp, #16; add r7, sp, #8; blx r3; adds r7, #8; mov sp, r7; pop {r7, pc} */
    static const uint16_t fixed[] = {0xb580, 0xb084, 0xaf02, 0x4798, 0x3708, 0x46bd, 0xbd80};
    /* The same with cbz r0, 1f; sub.w sp, sp, r0; 1: before the call */
    static const uint16_t growing[] = {0xb580, 0xb084, 0xaf02, 0xb108, 0xebad,
                                       0x0d00, 0x4798, 0x3708, 0x46bd, 0xbd80};
    int32_t distance = 0;

    assert_true(arm_register_above_sp(RETURNING(fixed, 8 + THUMB), ARM_THUMB_FP, &distance));
    assert_int_equal(distance, 8);
    assert_false(arm_register_above_sp(RETURNING(growing, 14 + THUMB), ARM_THUMB_FP, &distance));
}

TEST(entry_code_stops_at_its_literals)
{
    /* ldr r0, 1f; blx r3; blx r2; nop; 1: .word 0; and the next function */
    static const uint16_t start[] = {0x4801, 0x4798, 0x4790, 0xbf00, 0, 0, 0x2000, 0x4770};

    assert_int_equal(arm_entry_code_size(&SPAN(start), START + THUMB), 8);
}

TEST(an_epilogue_begins_when_sp_rises)
{
    /* push {r4, lr}; sub sp, #8; add sp, #8; movs r0, #0; pop {r4, pc}; bx lr */
    static const uint16_t code[] = {0xb510, 0xb082, 0xb002, 0x2000, 0xbd10, 0x4770};

    for (uint32_t offset = 0; offset < sizeof(code); offset += 2)
        assert_int_equal(arm_frame_is_changing(SAMPLED(code, offset)), offset == 6 || offset == 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_return_address_follows_a_call_in_its_own_set),
        cmocka_unit_test(a_restorer_has_the_kernels_frame),
        cmocka_unit_test(clone_starts_a_thread),
        cmocka_unit_test(a_call_before_exit_starts_no_thread_outside_clone),
        cmocka_unit_test(a_planted_return_address_starts_a_fiber),
        cmocka_unit_test(the_prologue_places_a_frame_pointer_unless_the_frame_grows),
        cmocka_unit_test(entry_code_stops_at_its_literals),
        cmocka_unit_test(an_epilogue_begins_when_sp_rises),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

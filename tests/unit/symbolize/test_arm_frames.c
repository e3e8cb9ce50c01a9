/* Frames read off small functions that have no symbol, at each instruction and return address. */
#include "internal/vec.h"
#include "symbolize/unwind/arm/analysis.h"
#include "tests/unit/symbolize/arm_frames.h"

/* An instruction, and the frame before it runs; NULL where that is not checked. */
struct line {
    uint32_t encoding;
    const char *frame;
};

static void check_site(struct arm_span code, struct arm_site site, const char *expected)
{
    struct arm_frame frame;
    enum arm_answer answer = arm_derive_frame(arm_ask(code, site), &frame);
    const char *found = answer == ARM_DECLINED      ? "declined"
                        : answer == ARM_OTHER_STACK ? "other stack"
                                                    : arm_frame_text(&frame);

    if (strcmp(found, expected) != 0)
        fail_msg("at %#x: %s, not %s", site.address, found, expected);
}

static void check(const struct line *lines, size_t count, bool is_thumb)
{
    uint16_t halfwords[64];
    uint32_t starts[32], used = 0;
    struct arm_span code = {(const uint8_t *)halfwords, 0x8000, 0};

    for (size_t i = 0; i < count; i++) {
        uint32_t high = lines[i].encoding >> 16;

        starts[i] = code.start + 2 * used;
        if (is_thumb && high)
            halfwords[used++] = high;
        halfwords[used++] = (uint16_t)lines[i].encoding;
        if (!is_thumb)
            halfwords[used++] = high;
    }
    code.size = 2 * used;
    for (size_t i = 0; i < count; i++) {
        struct arm_instruction instruction = arm_decode(&code, starts[i] | is_thumb);
        struct arm_site after = {(starts[i] + instruction.size) | is_thumb, true};

        if (lines[i].frame)
            check_site(code, (struct arm_site){starts[i], false}, lines[i].frame);
        if (lines[i].frame && instruction.operation == ARM_CALL)
            check_site(code, after, lines[i].frame);
    }
}

static void check_arm(const struct line *lines, size_t count)
{
    check(lines, count, false);
}

static void check_thumb(const struct line *lines, size_t count)
{
    check(lines, count, true);
}

TEST(follows_a_thumb_prologue_and_epilogue)
{
    static const struct line lines[] = {
        {0xb510, "sp+0 lr"},               /* push {r4, lr} */
        {0xed2d8b02, "sp+8 r4@-8 pc@-4"},  /* vpush {d8} */
        {0xb084, "sp+16 r4@-8 pc@-4"},     /* sub sp, #16 */
        {0x4798, "sp+32 r4@-8 pc@-4"},     /* blx r3 */
        {0xb004, "sp+32 r4@-8 pc@-4"},     /* add sp, #16 */
        {0xecbd8b02, "sp+16 r4@-8 pc@-4"}, /* vpop {d8} */
        {0xbd10, "sp+8 r4@-8 pc@-4"},      /* pop {r4, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(follows_arm_code_that_spills_its_arguments)
{
    static const struct line lines[] = {
        {0xe92d000e, "sp+0 lr"},      /* push {r1, r2, r3} */
        {0xe52de004, "sp+12 lr"},     /* str lr, [sp, #-4]! */
        {0xe12fff33, "sp+16 pc@-16"}, /* blx r3 */
        {0xe49de004, "sp+16 pc@-16"}, /* ldr lr, [sp], #4 */
        {0xe28dd00c, "sp+12 lr"},     /* add sp, sp, #12 */
        {0xe12fff1e, "sp+0 lr"},      /* bx lr */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(uses_the_frame_register_after_alloca)
{
    static const struct line lines[] = {
        {0xb580, "sp+0 lr"},               /* push {r7, lr} */
        {0xb082, "sp+8 r7@-8 pc@-4"},      /* sub sp, #8 */
        {0xaf00, "sp+16 r7@-8 pc@-4"},     /* add r7, sp, #0 */
        {0xebad0d00, "r7+16 r7@-8 pc@-4"}, /* sub.w sp, sp, r0 */
        {0x4798, "r7+16 r7@-8 pc@-4"},     /* blx r3 */
        {0x3708, "r7+16 r7@-8 pc@-4"},     /* adds r7, #8 */
        {0x46bd, "r7+8 r7@-8 pc@-4"},      /* mov sp, r7 */
        {0xbd80, "sp+8 r7@-8 pc@-4"},      /* pop {r7, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(reads_the_stack_pointer_from_an_apcs_frame)
{
    static const struct line lines[] = {
        {0xe1a0c00d, "sp+0 lr"},                     /* mov ip, sp */
        {0xe92dd800, "sp+0 lr"},                     /* push {fp, ip, lr, pc} */
        {0xe24cb004, "r12+0 r11@-16 r13@-12 pc@-8"}, /* sub fp, ip, #4 */
        {0xe12fff33, "r11+4 r11@-16 r13@-12 pc@-8"}, /* blx r3 */
        {0xe24bd00c, "r11+4 r11@-16 r13@-12 pc@-8"}, /* sub sp, fp, #12 */
        {0xe89da800, "sp+16 r11@-16 r13@-12 pc@-8"}, /* ldm sp, {fp, sp, pc} */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(sizes_a_frame_from_constants)
{
    static const struct line lines[] = {
        {0xe16d41f0, "sp+0 lr"},                      /* strd r4, r5, [sp, #-16]! */
        {0xe58de00c, "sp+16 r4@-16 r5@-12 lr"},       /* str lr, [sp, #12] */
        {0xe59fc01c, "sp+16 r4@-16 r5@-12 pc@-4"},    /* ldr ip, 1f */
        {0xe04dd00c, "sp+16 r4@-16 r5@-12 pc@-4"},    /* sub sp, sp, ip */
        {0xe12fff33, "sp+70016 r4@-16 r5@-12 pc@-4"}, /* blx r3 */
        {0xe301c170, "sp+70016 r4@-16 r5@-12 pc@-4"}, /* movw ip, #0x1170 */
        {0xe340c001, NULL},                           /* movt ip, #1 */
        {0xe08dd00c, NULL},                           /* add sp, sp, ip */
        {0xe1cd40d0, "sp+16 r4@-16 r5@-12 pc@-4"},    /* ldrd r4, r5, [sp] */
        {0xe28dd00c, "sp+16 pc@-4"},                  /* add sp, sp, #12 */
        {0xe49df004, "sp+4 pc@-4"},                   /* pop {pc} */
        {0x00011170, NULL},                           /* 1: .word 70000 */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(keeps_to_one_side_of_a_conditional_epilogue)
{
    static const struct line lines[] = {
        {0xb510, "sp+0 lr"},           /* push {r4, lr} */
        {0xb082, "sp+8 r4@-8 pc@-4"},  /* sub sp, #8 */
        {0x2800, "sp+16 r4@-8 pc@-4"}, /* cmp r0, #0 */
        {0xbf0c, "sp+16 r4@-8 pc@-4"}, /* ite eq */
        {0xb002, NULL},                /* addeq sp, #8 */
        {0xb002, NULL},                /* addne sp, #8 */
        {0xbd10, "sp+8 r4@-8 pc@-4"},  /* pop {r4, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

/* The call never returns, so the code after it is no part of its frame. */
TEST(follows_a_conditional_epilogue_through_r4_and_two_it_blocks)
{
    static const char body[] = "r7+8 r4@-16 r6@-12 r7@-8 pc@-4";
    static const struct line lines[] = {
        {0xb5d0, NULL},     /* push {r4, r6, r7, lr} */
        {0xaf02, NULL},     /* add r7, sp, #8 */
        {0xed2d8b02, NULL}, /* vpush {d8} */
        {0x466c, NULL},     /* mov r4, sp */
        {0xf36f0404, NULL}, /* bfc r4, #0, #5 */
        {0x46a5, NULL},     /* mov sp, r4 */
        {0x4798, body},     /* blx r3 */
        {0x4281, body},     /* cmp r1, r0 */
        {0xbf02, body},     /* ittt eq */
        {0xf1a70410, NULL}, /* subeq.w r4, r7, #16 */
        {0x46a5, NULL},     /* moveq sp, r4 */
        {0xecbd8b02, NULL}, /* vpopeq {d8} */
        {0xbf08, NULL},     /* it eq */
        {0xbdd0, NULL},     /* popeq {r4, r6, r7, pc} */
        {0x4790, NULL},     /* blx r2 */
        {0xde00, NULL},     /* udf */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(sees_a_path_that_skips_the_prologue)
{
    static const struct line lines[] = {
        {0xb108, "sp+0 lr"},    /* cbz r0, 1f */
        {0xb508, "sp+0 lr"},    /* push {r3, lr} */
        {0x4798, "sp+8 pc@-4"}, /* blx r3 */
        {0x2001, "sp+0 lr"},    /* 1: movs r0, #1 */
        {0x4770, "sp+0 lr"},    /* bx lr */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(does_not_run_on_into_the_next_function)
{
    static const struct line lines[] = {
        {0xb40c, "sp+0 lr"},                         /* push {r2, r3} */
        {0xb510, "sp+8 lr"},                         /* push {r4, lr} */
        {0x4798, "sp+16 r4@-16 pc@-12"},             /* blx r3 */
        {0xb570, "sp+0 lr"},                         /* push {r4, r5, r6, lr} */
        {0xbd70, "sp+16 r4@-16 r5@-12 r6@-8 pc@-4"}, /* pop {r4, r5, r6, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

/* The literal reads as pop {r4-r6, pc}. */
TEST(does_not_run_on_into_literals)
{
    static const struct line lines[] = {
        {0xb508, "sp+0 lr"},    /* push {r3, lr} */
        {0x4801, "sp+8 pc@-4"}, /* ldr r0, 1f */
        {0x4798, "sp+8 pc@-4"}, /* blx r3 */
        {0xbf00, "declined"},   /* nop */
        {0xbd70, NULL},         /* 1: .short 0xbd70 */
        {0x0000, NULL},         /* .short 0 */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(describes_an_endless_loop_from_its_prologue)
{
    static const struct line lines[] = {
        {0xb5b0, "sp+0 lr"},                                      /* push {r4, r5, r7, lr} */
        {0xaf02, NULL},                                           /* add r7, sp, #8 */
        {0xe92d0300, NULL},                                       /* push.w {r8, r9} */
        {0xebad0d00, NULL},                                       /* sub.w sp, sp, r0 */
        {0x47a0, "r7+8 r4@-16 r5@-12 r7@-8 r8@-24 r9@-20 pc@-4"}, /* 1: blx r4 */
        {0xe7fd, "r7+8 r4@-16 r5@-12 r7@-8 r8@-24 r9@-20 pc@-4"}, /* b 1b */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(loses_registers_that_a_function_uses_without_saving)
{
    static const struct line lines[] = {
        {0xb508, NULL},             /* push {r3, lr} */
        {0x2401, "sp+8 r4? pc@-4"}, /* movs r4, #1 */
        {0xe7fe, "sp+8 r4? pc@-4"}, /* 1: b 1b */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(declines_a_loop_with_no_prologue)
{
    static const struct line lines[] = {
        {0x3001, "declined"}, /* 1: adds r0, #1 */
        {0xe7fd, "declined"}, /* b 1b */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

/* Read as a second case, the halfword after the table would lead to another function. */
TEST(takes_only_as_many_cases_as_the_switch_checks_for)
{
    static const struct line lines[] = {
        {0xb510, NULL},                   /* push {r4, lr} */
        {0x2800, NULL},                   /* cmp r0, #0 */
        {0xd803, NULL},                   /* bhi 1f */
        {0xe8dff010, "sp+8 r4@-8 pc@-4"}, /* tbh [pc, r0, lsl #1] */
        {0x0002, NULL},                   /* .short 2 */
        {0x0003, NULL},                   /* .short 3 */
        {0xe7fe, "sp+8 r4@-8 pc@-4"},     /* 1: b 1b */
        {0xbd70, NULL},                   /* pop {r4, r5, r6, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(follows_a_table_of_arm_branches)
{
    static const struct line lines[] = {
        {0xe92d4010, NULL},               /* push {r4, lr} */
        {0xe3500001, NULL},               /* cmp r0, #1 */
        {0x908ff100, "sp+8 r4@-8 pc@-4"}, /* addls pc, pc, r0, lsl #2 */
        {0xeafffffe, NULL},               /* 1: b 1b */
        {0xeafffffd, NULL},               /* b 1b */
        {0xeaffffff, NULL},               /* b 2f */
        {0xe3a00000, "sp+8 r4@-8 pc@-4"}, /* 2: mov r0, #0 */
        {0xeafffffd, NULL},               /* b 2b */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(takes_a_jump_after_the_epilogue_for_a_tail_call)
{
    static const struct line lines[] = {
        {0xb510, "sp+0 lr"},              /* push {r4, lr} */
        {0x4798, "sp+8 r4@-8 pc@-4"},     /* blx r3 */
        {0xe8bd4010, "sp+8 r4@-8 pc@-4"}, /* pop.w {r4, lr} */
        {0x4710, "sp+0 lr"},              /* bx r2 */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(does_not_take_a_computed_goto_for_a_tail_call)
{
    static const struct line lines[] = {
        {0xb510, "sp+0 lr"},          /* push {r4, lr} */
        {0x6803, "sp+8 r4@-8 pc@-4"}, /* ldr r3, [r0] */
        {0x4718, "sp+8 r4@-8 pc@-4"}, /* bx r3 */
        {0x6843, "sp+8 r4@-8 pc@-4"}, /* ldr r3, [r0, #4] */
        {0x4718, "sp+8 r4@-8 pc@-4"}, /* bx r3 */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(passes_through_linker_stubs)
{
    static const struct line lines[] = {
        {0xe28fc600, "sp+0 lr"}, /* add ip, pc, #0, 12 */
        {0xe28cca11, "sp+0 lr"}, /* add ip, ip, #0x11000 */
        {0xe5bcfab4, "sp+0 lr"}, /* ldr pc, [ip, #0xab4]! */
        {0xe51ff004, "sp+0 lr"}, /* ldr pc, [pc, #-4] */
        {0x02000001, NULL},      /* .word 0x2000001 */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(finds_a_register_that_is_kept_in_another)
{
    static const struct line lines[] = {
        {0x46bc, "sp+0 lr"},        /* mov ip, r7 */
        {0x2714, "sp+0 r7=r12 lr"}, /* movs r7, #20 */
        {0xdf00, "sp+0 r7=r12 lr"}, /* svc 0 */
        {0x4667, "sp+0 r7=r12 lr"}, /* mov r7, ip */
        {0x4770, "sp+0 lr"},        /* bx lr */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(does_not_trust_slots_that_a_prologue_has_yet_to_fill)
{
    static const struct line lines[] = {
        {0xe52db008, "sp+0 lr"},            /* str fp, [sp, #-8]! */
        {0xe28db004, NULL},                 /* add fp, sp, #4 */
        {0xe58de004, "r11+4 r11@-8 lr"},    /* str lr, [sp, #4] */
        {0xe04dd000, "r11+4 r11@-8 pc@-4"}, /* sub sp, sp, r0 */
        {0xe24bd004, NULL},                 /* sub sp, fp, #4 */
        {0xe8bd8800, NULL},                 /* pop {fp, pc} */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

/* The halfwords are ARM: add r0, r0, #1, twice, and bx lr. */
TEST(tells_thumb_from_the_arm_code_that_follows)
{
    static const struct line lines[] = {
        {0xb580, "sp+0 lr"},          /* push {r7, lr} */
        {0x4618, "sp+8 r7@-8 pc@-4"}, /* mov r0, r3 */
        {0xbd80, "sp+8 r7@-8 pc@-4"}, /* pop {r7, pc} */
        {0xbf00, NULL},               /* nop */
        {0x0001, NULL},               /* .short 0x0001 */
        {0xe280, NULL},               /* .short 0xe280 */
        {0x0001, NULL},               /* .short 0x0001 */
        {0xe280, NULL},               /* .short 0xe280 */
        {0xff1e, NULL},               /* .short 0xff1e */
        {0xe12f, NULL},               /* .short 0xe12f */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(finds_a_prologue_after_a_negative_literal)
{
    static const struct line lines[] = {
        {0x4800, "sp+0 lr"},          /* ldr r0, 1f */
        {0x4770, NULL},               /* bx lr */
        {0x50a8, NULL},               /* 1: .short 0x50a8 */
        {0xfffe, NULL},               /* .short 0xfffe */
        {0xb510, NULL},               /* push {r4, lr} */
        {0xe7fe, "sp+8 r4@-8 pc@-4"}, /* 2: b 2b */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(knows_a_conditional_run_as_arm)
{
    static const struct line lines[] = {
        {0xe2522008, NULL},      /* subs r2, r2, #8 */
        {0x28a31002, "sp+0 lr"}, /* 1:stmcs r3!, {r1, ip} */
        {0x22522008, "sp+0 lr"}, /* subscs r2, r2, #8 */
        {0x28a31002, "sp+0 lr"}, /* stmcs r3!, {r1, ip} */
        {0x22522008, "sp+0 lr"}, /* subscs r2, r2, #8 */
        {0x28a31002, "sp+0 lr"}, /* stmcs r3!, {r1, ip} */
        {0x22522008, "sp+0 lr"}, /* subscs r2, r2, #8 */
        {0x2afffff8, "sp+0 lr"}, /* bcs 1b */
        {0xe12fff1e, NULL},      /* bx lr */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(knows_vector_code_as_arm)
{
    static const struct line lines[] = {
        {0xf421070d, "sp+0 lr"}, /* vld1.8 {d0}, [r1]! */
        {0xf40c070d, "sp+0 lr"}, /* vst1.8 {d0}, [ip]! */
        {0xed910b00, "sp+0 lr"}, /* vldr d0, [r1] */
        {0x14913004, "sp+0 lr"}, /* ldrne r3, [r1], #4 */
        {0x148c3004, "sp+0 lr"}, /* strne r3, [ip], #4 */
        {0xe12fff1e, "sp+0 lr"}, /* bx lr */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

TEST(knows_the_inside_of_an_apcs_prologue_as_arm)
{
    static const uint32_t words[] = {
        0xe1a0c00d, /* mov ip, sp */
        0xe2003007, /* and r3, r0, #7, which also reads as two Thumb instructions */
        0xe92dd830, /* push {r4, r5, fp, ip, lr, pc} */
        0xe24cb004, /* sub fp, ip, #4 */
        0xe1a04000, /* mov r4, r0 */
        0xe3530005, /* cmp r3, #5 */
        0xe89da830, /* ldm sp, {r4, r5, fp, sp, pc} */
    };
    struct arm_span code = {
        .bytes = (const uint8_t *)words, .start = 0x1000, .size = sizeof(words)};

    assert_true(arm_instruction_set_evidence(&code, 0x1004) >= ARM_CLEAR_EVIDENCE);
}

TEST(finds_an_old_stack_pointer_in_the_frame)
{
    static const struct line lines[] = {
        {0xf8cdc008, "r12+8 r4@-8 pc@-4"},    /* str.w ip, [sp, #8] */
        {0x4798, "[sp+8]+8 r4@-8 pc@-4"},     /* blx r3 */
        {0xf8ddd008, "[sp+8]+8 r4@-8 pc@-4"}, /* ldr.w sp, [sp, #8] */
        {0xbd10, "sp+8 r4@-8 pc@-4"},         /* pop {r4, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(follows_a_subroutine_that_breaks_the_calling_convention)
{
    static const struct line lines[] = {
        {0xf8cde010, "sp+0 r4? lr"}, /* str.w lr, [sp, #16] */
        {0x2401, "sp+0 r4? pc@16"},  /* movs r4, #1 */
        {0xf8ddf010, "sp+0 pc@16"},  /* ldr.w pc, [sp, #16] */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(does_not_take_a_switch_of_fibers_for_an_epilogue)
{
    static const struct line lines[] = {
        {0xb510, "sp+0 lr"},          /* push {r4, lr} */
        {0x4668, "sp+8 r4@-8 pc@-4"}, /* mov r0, sp */
        {0x468d, "sp+8 r4@-8 pc@-4"}, /* mov sp, r1 */
        {0xbd10, "other stack"},      /* pop {r4, pc} */
    };

    check_thumb(lines, ARRAY_COUNT(lines));
}

TEST(enters_a_stub_in_thumb)
{
    static const struct line lines[] = {
        {0xe7fd4778, "sp+0 lr"}, /* bx pc; b .-2 */
        {0xe28fc600, "sp+0 lr"}, /* add ip, pc, #0, 12 */
        {0xe28cca11, "sp+0 lr"}, /* add ip, ip, #0x11000 */
        {0xe5bcffe8, "sp+0 lr"}, /* ldr pc, [ip, #0xfe8]! */
    };

    check_arm(lines, ARRAY_COUNT(lines));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_a_thumb_prologue_and_epilogue),
        cmocka_unit_test(follows_arm_code_that_spills_its_arguments),
        cmocka_unit_test(uses_the_frame_register_after_alloca),
        cmocka_unit_test(reads_the_stack_pointer_from_an_apcs_frame),
        cmocka_unit_test(sizes_a_frame_from_constants),
        cmocka_unit_test(keeps_to_one_side_of_a_conditional_epilogue),
        cmocka_unit_test(follows_a_conditional_epilogue_through_r4_and_two_it_blocks),
        cmocka_unit_test(sees_a_path_that_skips_the_prologue),
        cmocka_unit_test(does_not_run_on_into_the_next_function),
        cmocka_unit_test(does_not_run_on_into_literals),
        cmocka_unit_test(describes_an_endless_loop_from_its_prologue),
        cmocka_unit_test(loses_registers_that_a_function_uses_without_saving),
        cmocka_unit_test(declines_a_loop_with_no_prologue),
        cmocka_unit_test(takes_only_as_many_cases_as_the_switch_checks_for),
        cmocka_unit_test(follows_a_table_of_arm_branches),
        cmocka_unit_test(takes_a_jump_after_the_epilogue_for_a_tail_call),
        cmocka_unit_test(does_not_take_a_computed_goto_for_a_tail_call),
        cmocka_unit_test(passes_through_linker_stubs),
        cmocka_unit_test(finds_a_register_that_is_kept_in_another),
        cmocka_unit_test(does_not_trust_slots_that_a_prologue_has_yet_to_fill),
        cmocka_unit_test(tells_thumb_from_the_arm_code_that_follows),
        cmocka_unit_test(finds_a_prologue_after_a_negative_literal),
        cmocka_unit_test(knows_a_conditional_run_as_arm),
        cmocka_unit_test(knows_vector_code_as_arm),
        cmocka_unit_test(knows_the_inside_of_an_apcs_prologue_as_arm),
        cmocka_unit_test(finds_an_old_stack_pointer_in_the_frame),
        cmocka_unit_test(follows_a_subroutine_that_breaks_the_calling_convention),
        cmocka_unit_test(does_not_take_a_switch_of_fibers_for_an_epilogue),
        cmocka_unit_test(enters_a_stub_in_thumb),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "internal/vec.h"
#include "symbolize/unwind/arm/analysis.h"
#include "tests/unit/symbolize/arm_frames.h"

#define FUNCTION 0x400U
#define INDEX 0x1000U
#define PREL31(from, to) (((to) - (from)) & 0x7fffffff)

/* One function, 0x100 bytes long. A single word that is no address goes in the index itself. */
static struct arm_ehabi tables_with(const uint32_t *entry, size_t count)
{
    static uint32_t words[16];
    bool is_inline = count == 1;

    words[0] = PREL31(INDEX, FUNCTION);
    words[1] = is_inline ? entry[0] : PREL31(INDEX + 4, INDEX + 16);
    words[2] = PREL31(INDEX + 8, FUNCTION + 0x100);
    words[3] = 1;
    memcpy(&words[4], entry, 4 * count);
    return (struct arm_ehabi){{(const uint8_t *)words, INDEX, 16},
                              {(const uint8_t *)words, INDEX, 16 + 4 * count}};
}

static const char *text_at(const struct arm_ehabi *tables, uint32_t address)
{
    struct arm_frame frame;

    return arm_ehabi_frame(tables, address, &frame) ? arm_frame_text(&frame) : "refused";
}

#define ASSERT_ENTRY(expected, ...)                                       \
    do {                                                                  \
        const uint32_t entry[] = {__VA_ARGS__};                           \
        struct arm_ehabi tables = tables_with(entry, ARRAY_COUNT(entry)); \
        assert_string_equal(text_at(&tables, FUNCTION), expected);        \
    } while (0)

TEST(pops_core_registers)
{
    ASSERT_ENTRY("sp+0 lr", 0x80b0b0b0);
    ASSERT_ENTRY("sp+20 r4@-8 pc@-4", 0x8002a8b0);
    ASSERT_ENTRY("sp+12 r4@-12 r5@-8 r6@-4 lr", 0x80a2b0b0);
    ASSERT_ENTRY("sp+12 r7@-12 r11@-8 pc@-4", 0x808488b0);
    ASSERT_ENTRY("sp+12 r3@-12 r4@-8 pc@-4", 0x80b108a8);
    ASSERT_ENTRY("sp+8 r14@-8 pc@-4", 0x808c00b0);
}

TEST(follows_a_frame_register)
{
    ASSERT_ENTRY("r7+0 r4@-8 pc@-4", 0x809741a8);
    /* GCC's APCS frame: the caller's sp was pushed as ip. */
    ASSERT_ENTRY("r11+4 r11@-16 r12@-12 r13@-12 pc@-8", 0x81019b42, 0x8580009c);
}

TEST(steps_over_other_registers_and_large_frames)
{
    ASSERT_ENTRY("sp+24 r4@-8 pc@-4", 0x80d1a8b0);
    ASSERT_ENTRY("sp+32 r4@-8 pc@-4", 0x80c982a8);
    ASSERT_ENTRY("sp+16 r4@-8 pc@-4", 0x80c800a8);
    ASSERT_ENTRY("sp+28 r4@-8 pc@-4", 0x80b9a8b0);
    ASSERT_ENTRY("sp+20 r4@-8 pc@-4", 0x80b380a8);
    ASSERT_ENTRY("sp+1040 r4@-8 pc@-4", 0x8101b281, 0x01a8b0b0);
}

TEST(reads_past_a_personality_routine)
{
    ASSERT_ENTRY("sp+12 r4@-8 pc@-4", 0x7fff0000, 0x0000a8b0);
    ASSERT_ENTRY("sp+20 r4@-8 pc@-4", 0x7fff0000, 0x01000000, 0xa8b0b0b0);
}

TEST(refuses_what_it_cannot_follow)
{
    ASSERT_ENTRY("refused", 1);
    ASSERT_ENTRY("refused", 0x808000b0);             /* asks not to be unwound */
    ASSERT_ENTRY("refused", 0x809db0b0);             /* reserved */
    ASSERT_ENTRY("refused", 0x80b110b0);             /* spare */
    ASSERT_ENTRY("refused", 0x80ffb0b0);             /* spare */
    ASSERT_ENTRY("refused", 0x83b0b0b0);             /* no such model */
    ASSERT_ENTRY("refused", 0x800000c9);             /* cut inside an opcode */
    ASSERT_ENTRY("refused", 0x8101a8b0);             /* the index has no room for more words */
    ASSERT_ENTRY("refused", 0x8102a8b0, 0xb0b0b0b0); /* runs off the segment */
    ASSERT_ENTRY("refused", 0x808200a8);             /* pops through a popped sp */
}

TEST(covers_only_its_own_range)
{
    struct arm_ehabi tables = tables_with(&(uint32_t){0x80a8b0b0}, 1);

    assert_string_equal(text_at(&tables, FUNCTION - 2), "refused");
    assert_string_equal(text_at(&tables, FUNCTION + 0xff), "sp+8 r4@-8 pc@-4");
    assert_string_equal(text_at(&tables, FUNCTION + 0x100), "refused");
    assert_string_equal(text_at(&(struct arm_ehabi){0}, FUNCTION), "refused");
}

TEST(yields_to_the_instructions_outside_the_body)
{
    /* push {r7, lr}; mov r7, sp; sub sp, #8; blx r3; add sp, #8; pop {r7, pc} */
    static const uint16_t code[] = {0xb580, 0x466f, 0xb082, 0x4798, 0xb002, 0xbd80};
    static const char *const body = "r7+8 r7@-8 pc@-4";
    const char *const frames[] = {"sp+0 lr", "sp+8 r7@-8 pc@-4", body, body,
                                  body,      "sp+8 r7@-8 pc@-4"};
    struct arm_ehabi tables = tables_with(&(uint32_t){0x80978408}, 1);

    for (uint32_t i = 0; i < ARRAY_COUNT(code); i++) {
        const struct arm_question *question =
            arm_ask((struct arm_span){(const uint8_t *)code, FUNCTION, sizeof(code)},
                    (struct arm_site){.address = FUNCTION + 2 * i});
        struct arm_frame frame;

        assert_int_equal(arm_consult_tables(question, &tables, &frame),
                         frames[i] == body ? ARM_FROM_TABLES : ARM_FROM_INSTRUCTIONS);
        assert_string_equal(arm_frame_text(&frame), frames[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pops_core_registers),
        cmocka_unit_test(follows_a_frame_register),
        cmocka_unit_test(steps_over_other_registers_and_large_frames),
        cmocka_unit_test(reads_past_a_personality_routine),
        cmocka_unit_test(refuses_what_it_cannot_follow),
        cmocka_unit_test(covers_only_its_own_range),
        cmocka_unit_test(yields_to_the_instructions_outside_the_body),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

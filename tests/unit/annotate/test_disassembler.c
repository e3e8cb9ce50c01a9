/* The bytes, and what they mean, come from GNU as and objdump. */
#include "profiler/annotate/disassembler.h"

#include "internal/buffer.h"
#include "tests/unit/unit.h"

#define BASE 0x1000
#define BYTES(text) .bytes = (const uint8_t *)(text), .size = sizeof(text) - 1

/* `expected` has each mnemonic, with "@TARGET" after a branch and "?" after unknown bytes. */
static void assert_decodes(struct machine_code code, uint64_t known_start, const char *expected)
{
    instruction_list instructions = {0};
    struct id_map starts = {0};
    struct buffer summary = {0};
    struct error error;
    uint64_t next = BASE;

    code.address = BASE;
    code.starts = &starts;
    if (!HAVE_CAPSTONE) {
        assert_int_equal(disassemble(&code, &instructions, &error), -ENOTSUP);
        assert_non_null(strstr(error.message, "libcapstone-dev"));
        return;
    }
    assert_int_equal(id_map_put(&starts, known_start, 0), 0);
    assert_int_equal(disassemble(&code, &instructions, &error), 0);
    vec_for_each(instruction, &instructions) {
        assert_int_equal(instruction->address, next);
        next += instruction->size;
        buffer_printf(&summary, "%s%.*s%s", summary.size ? " " : "",
                      (int)strcspn(instruction->text, " "), instruction->text,
                      instruction->kind == INSTRUCTION_UNKNOWN ? "?" : "");
        if (instruction->target)
            buffer_printf(&summary, "@%x", (unsigned)instruction->target);
    }
    assert_int_equal(next, BASE + code.size);
    assert_string_equal(buffer_text(&summary), expected);
    buffer_free(&summary);
    id_map_free(&starts);
    vec_free(&instructions);
}

TEST(x86_in_both_widths)
{
    struct machine_code code = {BYTES("\x48\x01\xd8\xe8\x10\0\0\0\xff\xd0\xeb\xf4")};

    code.arch = ARCH_X86_64;
    assert_decodes(code, BASE, "addq callq@1018 callq jmp@1000");
    code.arch = ARCH_X86_32;
    assert_decodes(code, BASE, "decl addl calll@1018 calll jmp@1000");
}

TEST(a_sampled_address_brings_decoding_back_in_step)
{
    struct machine_code code = {BYTES("\xb8\x90\x90\x90\x90"), .arch = ARCH_X86_64};

    assert_decodes(code, BASE, "movl");
    assert_decodes(code, BASE + 1, ".byte? nop nop nop nop");
}

TEST(arm_with_a_constant)
{
    struct machine_code code = {
        BYTES("\x10\x40\x2d\xe9\x04\0\x9f\xe5\x01\0\0\xeb\x10\x80\xbd\xe8\0\0\xa0\xe1"),
        .arch = ARCH_ARM};

    assert_decodes(code, BASE, "push ldr bl@1014 pop .word");
}

TEST(thumb_with_a_condition_and_a_constant)
{
    struct machine_code code = {
        BYTES("\x10\xb5\x03\x48\x02\xeb\x03\x01\x08\xbf\x08\x46\xf8\xe7\0\xbf\xc0\x46\xc0\x46"),
        .arch = ARCH_ARM, .is_thumb = true};

    assert_decodes(code, BASE, "push ldr add.w it moveq b@1000 nop .word");
}

TEST(aarch64_with_a_trap_and_a_cut_end)
{
    struct machine_code code = {
        BYTES("\x20\0\x02\x8b\x04\0\0\x94\0\x7d\x20\xd4\xc0\x03\x5f\xd6\xc0"),
        .arch = ARCH_AARCH64};

    assert_decodes(code, BASE, "add bl@1014 brk ret .byte?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_in_both_widths),
        cmocka_unit_test(a_sampled_address_brings_decoding_back_in_step),
        cmocka_unit_test(arm_with_a_constant),
        cmocka_unit_test(thumb_with_a_condition_and_a_constant),
        cmocka_unit_test(aarch64_with_a_trap_and_a_cut_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

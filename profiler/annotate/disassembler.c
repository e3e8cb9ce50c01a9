#include "profiler/annotate/disassembler.h"

#if HAVE_CAPSTONE

#include <capstone/capstone.h>
#include <inttypes.h>
#include <string.h>

#define LONGEST_INSTRUCTION 15

struct disassembly {
    const struct machine_code *code;
    csh handle;
    cs_insn *decoded;
    struct id_map constants; /* the addresses of words that earlier instructions load */
    size_t unit;             /* the size of the shortest instruction */
};

static bool open_decoder(struct disassembly *decoder)
{
    static const struct {
        cs_arch arch;
        cs_mode mode;
        size_t unit;
    } machines[ARCH_COUNT] = {
        [ARCH_X86_64] = {CS_ARCH_X86, CS_MODE_64, 1},
        [ARCH_X86_32] = {CS_ARCH_X86, CS_MODE_32, 1},
        [ARCH_ARM] = {CS_ARCH_ARM, CS_MODE_ARM, 4},
        [ARCH_AARCH64] = {CS_ARCH_ARM64, CS_MODE_ARM, 4},
    };
    enum arch arch = decoder->code->arch;
    bool is_thumb = arch == ARCH_ARM && decoder->code->is_thumb;

    decoder->unit = is_thumb ? 2 : machines[arch].unit;
    if (!decoder->unit ||
        cs_open(machines[arch].arch, is_thumb ? CS_MODE_THUMB : machines[arch].mode,
                &decoder->handle) != CS_ERR_OK)
        return false;
    /* As objdump, gdb and perf write it. */
    if (machines[arch].arch == CS_ARCH_X86)
        cs_option(decoder->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    return true;
}

/* An x86 call or jump, or an ARM branch, whose only operand is a number. */
static uint64_t direct_target(const cs_insn *decoded)
{
    const char *operand = decoded->op_str + (decoded->op_str[0] == '#');
    const char *name = decoded->mnemonic;
    char *end;

    if (name[0] != 'j' && (name[0] != 'b' || strchr("kr", name[1] ? name[1] : ' ')) &&
        strncmp(name, "call", 4) != 0)
        return 0;

    uint64_t target = strtoull(operand, &end, 16);
    return *end ? 0 : target;
}

static int note_constant(struct disassembly *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    const char *base = strstr(decoded->op_str, "[pc");

    if (decoder->code->arch != ARCH_ARM || !base || !strstr(decoded->mnemonic, "ldr") ||
        (base[3] != ']' && strncmp(base, "[pc, #", 6) != 0))
        return 0;

    uint64_t pc = (decoded->address + 2 * decoder->unit) & ~UINT64_C(3);
    uint64_t address = pc + (base[3] == ']' ? 0 : (uint64_t)strtoll(base + 6, NULL, 0));
    bool is_double = decoded->op_str[0] == 'd' || strncmp(decoded->mnemonic, "ldrd", 4) == 0;

    if (is_double && id_map_put(&decoder->constants, address + 4, 0))
        return -ENOMEM;
    return id_map_put(&decoder->constants, address, 0);
}

/* How many bytes the instruction at `offset` may have. */
static size_t room_at(const struct machine_code *code, size_t offset)
{
    size_t room = 1;

    while (room < LONGEST_INSTRUCTION && offset + room < code->size &&
           id_map_get(code->starts, code->address + offset + room) == NO_ID)
        room++;
    return room;
}

static void describe_bytes(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
    uint32_t value = 0;

    memcpy(&value, bytes, size);
    instruction->size = (uint32_t)size;
    snprintf(instruction->text, sizeof(instruction->text), "%-7s 0x%0*" PRIx32,
             size == 4   ? ".word"
             : size == 2 ? ".short"
                         : ".byte",
             2 * (int)size, value);
}

static int decode_at(struct disassembly *decoder, size_t offset, struct instruction *instruction)
{
    const uint8_t *bytes = decoder->code->bytes + offset;
    uint64_t address = decoder->code->address + offset;
    size_t room = room_at(decoder->code, offset);
    const cs_insn *decoded = decoder->decoded;

    *instruction = (struct instruction){.address = address};
    if (room >= 4 && id_map_get(&decoder->constants, address) != NO_ID) {
        instruction->kind = INSTRUCTION_DATA;
        describe_bytes(bytes, 4, instruction);
        return 0;
    }
    if (!cs_disasm_iter(decoder->handle, &bytes, &room, &address, decoder->decoded)) {
        instruction->kind = INSTRUCTION_UNKNOWN;
        describe_bytes(bytes, room < decoder->unit ? 1 : decoder->unit, instruction);
        return 0;
    }
    instruction->size = decoded->size;
    instruction->target = direct_target(decoded);
    snprintf(instruction->text, sizeof(instruction->text), decoded->op_str[0] ? "%-7s %s" : "%s%s",
             decoded->mnemonic, decoded->op_str);
    return note_constant(decoder);
}

int disassemble(const struct machine_code *code, instruction_list *instructions,
                struct error *error)
{
    struct disassembly decoder = {.code = code};

    if (!open_decoder(&decoder))
        return error_set(error, ENOTSUP,
                         "this Capstone cannot decode that binary's architecture; leave out --asm");
    decoder.decoded = cs_malloc(decoder.handle);

    bool failed = !decoder.decoded;
    for (size_t offset = 0; !failed && offset < code->size;) {
        struct instruction instruction;

        failed = decode_at(&decoder, offset, &instruction) || vec_push(instructions, instruction);
        offset += instruction.size;
    }
    if (decoder.decoded)
        cs_free(decoder.decoded, 1);
    cs_close(&decoder.handle);
    id_map_free(&decoder.constants);
    return failed ? error_no_memory(error) : 0;
}

#else

int disassemble(const struct machine_code *code, instruction_list *instructions,
                struct error *error)
{
    (void)code;
    (void)instructions;
    return error_set(error, ENOTSUP,
                     "this build has no disassembler; install libcapstone-dev and build again, or "
                     "annotate the recording on another machine, with --symfs");
}

#endif

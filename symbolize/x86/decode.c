#include "symbolize/x86/decode.h"

#include "internal/cursor.h"

#define MAX_LENGTH 15

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

/*
 * What follows each opcode, 16 to a row:
 *   .  nothing       m  ModRM              p  (it is a prefix)    x  (it is refused)
 *   b  a byte        B  ModRM and a byte   w  two bytes           a  an address
 *   z  two or four   Z  ModRM and a z      v  as wide as its operand
 *   t  ModRM, and for TEST an immediate as well
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.x"
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbzp.mmmmbzp."
                                     "mmmmbzp.mmmmbzp."
                                     "................"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.xxBZx.xx.bxx"
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbzzxb...."
                                     "pxpp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmxxmmmm"
                                     "zzzzzzzzzzzzzzzz"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmxx...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

struct decoder {
    struct cursor code;
    bool is_64_bit;
    bool short_operand, short_address;
    uint8_t rex;
};

static int32_t read_signed(struct decoder *decoder, size_t size)
{
    uint64_t value = size ? cursor_uint(&decoder->code, size) : 0;

    return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : (int32_t)value;
}

/* Returns the first byte after them. */
static uint8_t read_prefixes(struct decoder *decoder)
{
    for (;;) {
        uint8_t byte = cursor_u8(&decoder->code);

        if (decoder->is_64_bit && (byte & 0xf0) == 0x40) {
            decoder->rex = byte;
            continue;
        }
        if (one_byte_forms[byte] != 'p')
            return byte;
        decoder->rex = 0;
        decoder->short_operand |= byte == 0x66;
        decoder->short_address |= byte == 0x67;
    }
}

/* VEX and EVEX. Their operands are of no interest, only their length. */
static char read_vector_opcode(struct decoder *decoder, uint8_t first)
{
    unsigned map = cursor_u8(&decoder->code) & (first == 0x62 ? 0x07 : 0x1f);

    if (first == 0xc5)
        map = 1;
    else
        cursor_take(&decoder->code, first == 0x62 ? 2 : 1);

    uint8_t opcode = cursor_u8(&decoder->code);
    if (map == 1 && opcode == 0x77)
        return '.';
    return map == 3 || (map == 1 && two_byte_forms[opcode] == 'B') ? 'B' : 'm';
}

/* Returns the form of what follows. */
static char read_opcode(struct decoder *decoder, struct x86_instruction *decoded)
{
    uint8_t byte = read_prefixes(decoder);

    decoded->opcode = X86_MAP_OTHER;
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62)
        return read_vector_opcode(decoder, byte);
    if (byte != 0x0f) {
        decoded->opcode = byte;
        decoded->in_opcode = (byte & 7) | (decoder->rex & REX_B ? 8 : 0);
        return one_byte_forms[byte];
    }
    byte = cursor_u8(&decoder->code);
    if (byte == 0x38 || byte == 0x3a) {
        cursor_u8(&decoder->code);
        return byte == 0x3a ? 'B' : 'm';
    }
    decoded->opcode = X86_MAP_0F + byte;
    return two_byte_forms[byte];
}

static void read_modrm(struct decoder *decoder, struct x86_instruction *decoded)
{
    uint8_t modrm = cursor_u8(&decoder->code);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    unsigned high = decoder->rex & REX_B ? 8 : 0;
    bool has_index = false;

    decoded->reg = (modrm >> 3 & 7) | (decoder->rex & REX_R ? 8 : 0);
    if (mode == 3) {
        decoded->rm = base | high;
        return;
    }
    if (decoder->short_address && !decoder->is_64_bit)
        cursor_fail(&decoder->code); /* no compiler emits 16-bit addresses */
    if (base == X86_SP) {
        uint8_t sib = cursor_u8(&decoder->code);

        has_index = (sib >> 3 & 7) != X86_SP || (decoder->rex & REX_X);
        base = sib & 7;
    }

    bool has_base = mode || base != X86_BP;
    decoded->displacement = read_signed(decoder, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
    decoded->is_fixed_address = !has_base && !has_index;
    if (has_base && !has_index)
        decoded->base = base | high;
}

static size_t immediate_size(const struct decoder *decoder, char form,
                             const struct x86_instruction *decoded)
{
    size_t sized = decoder->short_operand && !(decoder->rex & REX_W) ? 2 : 4;

    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return sized;
    case 'v':
        return decoder->rex & REX_W ? 8 : sized;
    case 'a':
        return (decoder->is_64_bit ? 8U : 4U) >> decoder->short_address;
    case 't':
        return (decoded->reg & 7) > 1 ? 0 : decoded->opcode == 0xf6 ? 1 : sized;
    default:
        return 0;
    }
}

bool x86_decode(const uint8_t *code, size_t size, bool is_64_bit, struct x86_instruction *decoded)
{
    struct decoder decoder = {.code = cursor_over(code, size < MAX_LENGTH ? size : MAX_LENGTH),
                              .is_64_bit = is_64_bit};

    *decoded = (struct x86_instruction){
        .reg = X86_NO_REGISTER, .rm = X86_NO_REGISTER, .base = X86_NO_REGISTER};

    char form = read_opcode(&decoder, decoded);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_modrm(&decoder, decoded);
    decoded->immediate = read_signed(&decoder, immediate_size(&decoder, form, decoded));
    decoded->is_word_sized = is_64_bit ? decoder.rex & REX_W : !decoder.short_operand;
    if (form == 'x' || decoder.code.failed)
        return false;
    decoded->length = (uint8_t)(decoder.code.at - code);
    return true;
}

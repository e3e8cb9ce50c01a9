/*
 * Linkers order and size PLT entries in many ways. All entries jump through a slot of the GOT,
 * though, so each is decoded as far as that slot, whose relocation names the function.
 */
#include "symbolize/names/stubs.h"

#include "internal/map.h"

#define X86_ENDBR_MASK 0xfeffffff /* endbr64 or endbr32 */
#define X86_ENDBR 0xfa1e0ff3
#define X86_BND_PREFIX 0xf2
#define X86_JUMP 0xe9
#define X86_JUMP_THROUGH_MEMORY 0x25ff
#define X86_JUMP_THROUGH_EBX 0xa3ff
#define X86_CALL 0xe8
#define X86_LOAD_R11 0x1d8b4c /* mov N(%rip), %r11 */
#define X86_SET_R11D 0xbb41   /* mov $N, %r11d */
#define X86_TWO_BYTE_NOP 0x9066
#define X86_TWO_TRAPS 0xcccc
#define AARCH64_BTI_C 0xd503245f
#define THUMB_BX_PC 0x4778

struct stub_entry {
    uint64_t address, size, slot;
};

struct plt {
    const struct image *image;
    uint64_t got; /* what %ebx points to in 32-bit x86 code */
    VEC(struct stub_entry) entries;
    struct id_map by_slot;
};

static bool is_plt(const char *section)
{
    return strncmp(section, ".plt", strlen(".plt")) == 0 || strcmp(section, ".iplt") == 0;
}

int stubs_find_tables(struct spans *tables, const struct image *image)
{
    GElf_Shdr header;
    const char *name;

    for (Elf_Scn *at = NULL; (at = image_next_section(image, at, &header, &name));)
        if (is_plt(name) && spans_add(tables, header.sh_addr, header.sh_size, 0))
            return -ENOMEM;
    return spans_sort(tables);
}

static void skip_x86_prefixes(struct cursor *code)
{
    struct cursor ahead = *code;

    if ((cursor_u32(&ahead) & X86_ENDBR_MASK) == X86_ENDBR)
        *code = ahead;
    if (code->left && code->at[0] == X86_BND_PREFIX)
        cursor_u8(code);
}

/* Steps over an instruction that has this opcode and a 32-bit operand, if it comes next. */
static bool take_x86(struct cursor *code, uint32_t opcode, size_t opcode_size, uint64_t *operand)
{
    struct cursor ahead = *code;
    bool matches = cursor_uint(&ahead, opcode_size) == opcode;

    *operand = (uint64_t)(int64_t)(int32_t)cursor_u32(&ahead);
    if (matches && !ahead.failed)
        *code = ahead;
    return matches && !ahead.failed;
}

/* lld's -z retpolineplt loads the slot, then calls a shared thunk or, with -z now, jumps to it. */
static bool decode_x86_retpoline(struct cursor code, struct stub_entry *entry)
{
    size_t room = code.left;
    uint64_t operand;

    if (!take_x86(&code, X86_LOAD_R11, 3, &operand))
        return false;
    entry->slot = entry->address + (room - code.left) + operand;

    uint8_t next = cursor_u8(&code);
    entry->size = next == X86_CALL ? 32 : 16;
    return next == X86_CALL || next == X86_JUMP;
}

/* [endbr;] [mov $INDEX, %r11d, which is mold's;] [bnd] jmp *SLOT */
static bool decode_x86(const struct plt *plt, struct cursor code, struct stub_entry *entry)
{
    size_t room = code.left;
    uint64_t index;

    if (plt->image->arch == ARCH_X86_64 && decode_x86_retpoline(code, entry))
        return true;
    skip_x86_prefixes(&code);
    take_x86(&code, X86_SET_R11D, 2, &index);
    uint16_t opcode = cursor_u16(&code);
    uint64_t operand = (uint64_t)(int64_t)(int32_t)cursor_u32(&code);
    size_t length = room - code.left;

    if (code.failed || (opcode != X86_JUMP_THROUGH_MEMORY && opcode != X86_JUMP_THROUGH_EBX))
        return false;
    if (plt->image->arch == ARCH_X86_64)
        entry->slot = entry->address + length + operand;
    else
        entry->slot = (uint32_t)(operand + (opcode == X86_JUMP_THROUGH_EBX ? plt->got : 0));

    uint16_t padding = cursor_u16(&code);
    entry->size = length == 6 && (padding == X86_TWO_BYTE_NOP || padding == X86_TWO_TRAPS) ? 8 : 16;
    return true;
}

static uint32_t arm_immediate(uint32_t instruction)
{
    uint32_t value = instruction & 0xff;
    unsigned rotation = (instruction >> 7) & 30;

    return value >> rotation | value << (-rotation & 31);
}

/* ldr ip, [pc, #N]; add ip, ip, pc; ldr pc, [ip]; .word DISTANCE. mold's, and lld's long form. */
static bool decode_arm_with_literal(struct cursor code, struct stub_entry *entry)
{
    struct cursor whole = code;
    uint32_t load = cursor_u32(&code);

    if ((load & 0xffffff00) != 0xe59fc000 || cursor_u32(&code) != 0xe08cc00f ||
        cursor_u32(&code) != 0xe59cf000)
        return false;

    /* The pc reads as the instruction's address plus 8. */
    struct cursor literal = cursor_from(whole, 8 + (load & 0xff));
    entry->slot = (uint32_t)(entry->address + 4 + 8 + cursor_u32(&literal));
    entry->size = 16;
    return !literal.failed;
}

/* [bx pc; nop;] add ip, pc, #N; add ip, ip, #N; ...; ldr pc, [ip, #N]! */
static bool decode_arm(struct cursor code, struct stub_entry *entry)
{
    size_t room = code.left;
    uint32_t instruction = cursor_u32(&code);

    if ((uint16_t)instruction == THUMB_BX_PC)
        instruction = cursor_u32(&code);
    if ((instruction & 0xfffff000) != 0xe28fc000)
        return false;
    uint32_t slot =
        (uint32_t)(entry->address + (room - code.left) + 4) + arm_immediate(instruction);
    while (((instruction = cursor_u32(&code)) & 0xfffff000) == 0xe28cc000)
        slot += arm_immediate(instruction);
    entry->slot = slot + (instruction & 0xfff);
    entry->size = room - code.left;
    return (instruction & 0xfffff000) == 0xe5bcf000;
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, #N]; add x16, x16, #N; br x17 */
static bool decode_aarch64(struct cursor code, struct stub_entry *entry)
{
    const uint64_t sign = 1 << 20;
    uint32_t first = cursor_u32(&code);
    uint64_t prefix = first == AARCH64_BTI_C ? 4 : 0;
    uint32_t adrp = prefix ? cursor_u32(&code) : first;
    uint32_t ldr = cursor_u32(&code);
    uint64_t pages = ((adrp >> 3) & 0x1ffffc) | ((adrp >> 29) & 3);
    uint64_t page = ((entry->address + prefix) >> 12) + (pages ^ sign) - sign;

    entry->slot = page << 12 | ((ldr >> 7) & 0x7ff8);
    entry->size = prefix + 16;
    return (adrp & 0x9f00001f) == 0x90000010 && (ldr & 0xffc003ff) == 0xf9400211;
}

static bool decode(const struct plt *plt, struct cursor code, struct stub_entry *entry)
{
    switch (plt->image->arch) {
    case ARCH_X86_64:
    case ARCH_X86_32:
        return decode_x86(plt, code, entry);
    case ARCH_ARM:
        return decode_arm(code, entry) || decode_arm_with_literal(code, entry);
    case ARCH_AARCH64:
        return decode_aarch64(code, entry);
    default:
        return false;
    }
}

static int decode_section(struct plt *plt, const GElf_Shdr *header)
{
    struct cursor code = image_bytes_at_offset(plt->image, header->sh_offset, header->sh_size);
    bool is_x86 = plt->image->arch == ARCH_X86_64 || plt->image->arch == ARCH_X86_32;

    while (code.left) {
        struct stub_entry entry = {.address = header->sh_addr + header->sh_size - code.left};

        if (!decode(plt, code, &entry)) {
            cursor_take(&code, is_x86 ? 8 : 4);
            continue;
        }
        if (id_map_put(&plt->by_slot, entry.slot, (uint32_t)plt->entries.count) ||
            vec_push(&plt->entries, entry))
            return -ENOMEM;
        cursor_take(&code, entry.size);
    }
    return 0;
}

static bool read_relocation(Elf_Data *table, uint32_t type, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;

    if (type == SHT_RELA)
        return gelf_getrela(table, index, relocation);
    if (!gelf_getrel(table, index, &plain))
        return false;
    *relocation = (GElf_Rela){.r_offset = plain.r_offset, .r_info = plain.r_info};
    return true;
}

static const char *target_name(const struct image *image, const GElf_Shdr *table,
                               const GElf_Rela *relocation, const struct symbols *functions)
{
    Elf_Scn *symbols = elf_getscn(image->elf, table->sh_link);
    int index = (int)GELF_R_SYM(relocation->r_info);
    GElf_Shdr header;
    GElf_Sym symbol;

    if (index)
        return gelf_getshdr(symbols, &header) &&
                       gelf_getsym(elf_getdata(symbols, NULL), index, &symbol)
                   ? elf_strptr(image->elf, header.sh_link, symbol.st_name)
                   : NULL;

    /* An indirect function of this same file, given by its address. */
    struct cursor slot = image_bytes_at(image, relocation->r_offset);
    uint64_t address = table->sh_type == SHT_RELA ? (uint64_t)relocation->r_addend
                                                  : cursor_uint(&slot, image_word_size(image));
    const struct span *span = symbols_find(functions, address);
    return span ? symbols_best_alias(functions, span, address)->raw : NULL;
}

static int name_entries(const struct plt *plt, Elf_Scn *section, const GElf_Shdr *header,
                        const struct symbols *functions, struct symbols *stubs)
{
    Elf_Data *table = elf_getdata(section, NULL);
    GElf_Rela relocation;

    for (int i = 0; table && read_relocation(table, header->sh_type, i, &relocation); i++) {
        uint32_t id = id_map_get(&plt->by_slot, relocation.r_offset);

        if (id >= plt->entries.count)
            continue;
        const struct stub_entry *entry = &plt->entries.items[id];
        struct symbol symbol = {.raw = target_name(plt->image, header, &relocation, functions),
                                .is_stub = true};
        if (symbol.raw && symbols_add(stubs, entry->address, entry->size, symbol))
            return -ENOMEM;
    }
    return 0;
}

int stubs_load_plt(struct symbols *stubs, const struct image *image,
                   const struct symbols *functions)
{
    struct plt plt = {.image = image};
    GElf_Shdr header;
    const char *name;
    int result = 0;

    if (image_section(image, ".got.plt", &header) || image_section(image, ".got", &header))
        plt.got = header.sh_addr;
    for (Elf_Scn *at = NULL; !result && (at = image_next_section(image, at, &header, &name));)
        if (is_plt(name))
            result = decode_section(&plt, &header);
    for (Elf_Scn *at = NULL; !result && (at = image_next_section(image, at, &header, &name));)
        if (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)
            result = name_entries(&plt, at, &header, functions, stubs);
    vec_free(&plt.entries);
    id_map_free(&plt.by_slot);
    return result ? result : symbols_sort(stubs);
}

/* Where a function that is nothing but a jump goes, or 0. */
static uint64_t jump_target(const struct image *image, const struct span *function)
{
    struct cursor rest = image_bytes_at(image, function->start);
    struct cursor code = cursor_split(&rest, function->size);

    skip_x86_prefixes(&code);
    bool is_jump = cursor_u8(&code) == X86_JUMP;
    int32_t distance = (int32_t)cursor_u32(&code);
    return is_jump && !code.failed && !code.left ? span_end(function) + (uint64_t)(int64_t)distance
                                                 : 0;
}

int stubs_follow_jumps(struct symbols *symbols, const struct image *image,
                       const struct spans *unwind_ranges)
{
    size_t count = image->arch == ARCH_X86_64 ? symbols->index.all.count : 0;

    for (size_t i = 0; i < count; i++) {
        struct span function = symbols->index.all.items[i];
        const struct span *body = spans_find(unwind_ranges, jump_target(image, &function));
        bool is_named = false;

        for (size_t j = 0; body && j < count; j++)
            is_named |= symbols->index.all.items[j].start == body->start;
        if (body && !is_named &&
            symbols_add(symbols, body->start, body->size, symbols->all.items[function.id]))
            return -ENOMEM;
    }
    return symbols_sort(symbols);
}

/*
 * usage: arm_rule_check instructions|tables|starts FILE DEBUG-FILE [STRIDE]
 *
 * Compares one ARM unwinder, given only FILE, with DEBUG-FILE's .debug_frame as libdw reads it.
 * Prints a line for every instruction (or every STRIDE-th) that has a row there, as if sampled, and
 * another for every return address: its kind, address and verdict, and the two rules unless right.
 * A remark, stale-reference, marks rows that have missed a change of sp.
 * DEBUG-FILE's mapping symbols say where the instructions are.
 * With `starts`, each line has instead the address at which the function seems to begin.
 */
#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>

#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/arm_file.h"

struct mapping_symbol {
    uint32_t address, section_end;
    char kind; /* 'a', 't' or 'd' */
};

struct check {
    struct module *module;
    Dwarf_CFI *reference;
    void (*check_site)(const struct check *check, const struct site *site);
    bool uses_tables;
    unsigned long stride, seen;
    bool is_reference_stale;
    VEC(struct mapping_symbol) symbols;
};

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct mapping_symbol *)a)->address,
                   ((const struct mapping_symbol *)b)->address);
}

static int read_mapping_symbols(struct check *check, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr table, home;
        GElf_Sym symbol;

        if (!gelf_getshdr(section, &table) || table.sh_type != SHT_SYMTAB)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(elf, table.sh_link, symbol.st_name);

            if (name && name[0] == '$' && gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) &&
                (home.sh_flags & SHF_EXECINSTR) &&
                vec_push(
                    &check->symbols,
                    (struct mapping_symbol){symbol.st_value, home.sh_addr + home.sh_size, name[1]}))
                return -ENOMEM;
        }
    }
    vec_sort(&check->symbols, by_address);
    return 0;
}

/* A register that the row does not mention, or calls undefined, counts as unchanged. */
static struct arm_place reference_place(Dwarf_Frame *row, int number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;

    if (dwarf_frame_register(row, number, storage, &ops, &count) || !count)
        return (struct arm_place){ARM_IN_REGISTER, number};
    if (ops[0].atom == DW_OP_regx)
        return (struct arm_place){ARM_IN_REGISTER, (int32_t)ops[0].number};
    if (ops[0].atom == DW_OP_call_frame_cfa && ops[count - 1].atom != DW_OP_stack_value)
        return (struct arm_place){ARM_ON_STACK, count > 1 ? (int32_t)ops[1].number : 0};
    return (struct arm_place){ARM_LOST, 0};
}

static bool reference_frame(const struct check *check, uint32_t address, struct arm_frame *frame)
{
    Dwarf_Frame *row;
    Dwarf_Op *cfa;
    size_t count;
    bool found;

    if (dwarf_cfi_addrframe(check->reference, address, &row))
        return false;
    found = !dwarf_frame_cfa(row, &cfa, &count) && count == 1 && cfa->atom == DW_OP_bregx;
    if (found) {
        *frame = (struct arm_frame){.cfa_register = cfa->number, .cfa_offset = cfa->number2};
        for (int number = 4; number <= ARM_FP; number++)
            frame->caller[number] = reference_place(row, number);
        frame->caller[ARM_PC] = reference_place(row, ARM_LR);
    }
    free(row);
    return found;
}

static bool is_same_place(struct arm_place a, struct arm_place b)
{
    return a.kind == b.kind && a.where == b.where;
}

static const char *verdict_on(const struct arm_frame *ours, const struct arm_frame *reference)
{
    bool loses_register = false;

    for (unsigned number = 4; number <= ARM_FP; number++) {
        if (ours->caller[number].kind == ARM_LOST)
            loses_register = true;
        else if (!is_same_place(ours->caller[number], reference->caller[number]))
            return "wrong";
    }
    if (!is_same_place(ours->caller[ARM_PC], reference->caller[ARM_PC]))
        return "wrong";
    if (ours->cfa_register != reference->cfa_register || ours->is_indirect)
        return "other-base";
    if (ours->cfa_offset != reference->cfa_offset)
        return "wrong";
    return loses_register ? "partial" : "right";
}

static void print_frame(const char *label, const struct arm_frame *frame)
{
    printf(" %s:cfa=r%d%+d", label, frame->cfa_register, frame->cfa_offset);
    for (int number = 4; number < ARM_REGISTER_COUNT; number++) {
        struct arm_place place = frame->caller[number];

        if (place.kind == ARM_ON_STACK)
            printf(",r%d@%d", number, place.where);
        else if (place.kind == ARM_IN_REGISTER && place.where != number)
            printf(",r%d=r%d", number, place.where);
    }
}

static void check_function(const struct check *check, const struct site *site)
{
    printf("%s %x %x\n", site->is_caller ? "return" : "sample", (unsigned)site->address,
           (unsigned)arm_function_holding(check->module, site->address));
}

static void check_rule(const struct check *check, const struct site *site)
{
    struct arm_ehabi tables = arm_tables_of(check->module);
    struct arm_frame reference, ours;
    struct arm_question question;
    enum arm_answer answer;
    const char *verdict;

    if (!arm_question_about(site, &question) ||
        (check->uses_tables && !arm_ehabi_frame(&tables, site->address, &ours)))
        return;
    printf("%s %x ", site->is_caller ? "return" : "sample",
           (unsigned)site->address + site->is_caller);
    if (!reference_frame(check, site->address, &reference)) {
        puts("no-reference");
        return;
    }
    answer = check->uses_tables ? arm_consult_tables(&question, &tables, &ours)
                                : arm_derive_frame(&question, &ours);
    if (answer == ARM_OTHER_STACK || answer == ARM_FRAME_VARIES)
        answer = ARM_DECLINED;
    verdict = answer == ARM_DECLINED ? "declined" : verdict_on(&ours, &reference);
    fputs(verdict, stdout);
    if (check->is_reference_stale && !site->is_caller)
        fputs(" stale-reference", stdout);
    if (answer != ARM_DECLINED && strcmp(verdict, "right") != 0) {
        print_frame("ours", &ours);
        print_frame("reference", &reference);
    }
    putchar('\n');
}

/* A row that stays as it is across a change of sp, as in clang's epilogues, is false after it. */
static void watch_reference(struct check *check, uint32_t address,
                            const struct arm_instruction *instruction)
{
    uint32_t written = arm_registers_written(instruction);
    struct arm_frame before, after;

    if (instruction->operation == ARM_BRANCH || instruction->operation == ARM_CALL ||
        (written & ARM_BIT(ARM_PC)))
        check->is_reference_stale = false;
    else if (written & ARM_BIT(ARM_SP))
        check->is_reference_stale = reference_frame(check, address, &before) &&
                                    reference_frame(check, address + instruction->size, &after) &&
                                    before.cfa_register == after.cfa_register &&
                                    before.cfa_offset == after.cfa_offset;
}

static void check_range(struct check *check, uint32_t start, uint32_t end, bool is_thumb)
{
    struct arm_span code = arm_segment_at(check->module, start);

    for (uint32_t at = start, size; at < end; at += size) {
        struct arm_instruction instruction = arm_decode(&code, at | is_thumb);

        bool is_chosen = check->seen++ % check->stride == 0;

        size = instruction.size;
        if (is_chosen)
            check->check_site(check, &(struct site){.module = check->module, .address = at});
        watch_reference(check, at, &instruction);
        if (is_chosen && instruction.operation == ARM_CALL)
            check->check_site(check, &(struct site){.module = check->module,
                                                    .address = at + size - 1,
                                                    .is_caller = true,
                                                    .is_thumb = is_thumb});
    }
}

static void check_all(struct check *check)
{
    for (size_t i = 0; i < check->symbols.count; i++) {
        const struct mapping_symbol *symbol = &check->symbols.items[i];
        uint32_t end = symbol->section_end;

        if (i + 1 < check->symbols.count && symbol[1].address < end)
            end = symbol[1].address;
        if (symbol->kind != 'd')
            check_range(check, symbol->address, end, symbol->kind == 't');
    }
}

int main(int argc, char **argv)
{
    struct check check = {.stride = argc == 5 ? strtoul(argv[4], NULL, 10) : 1};
    struct module_set *set;
    Dwarf *dwarf;
    bool is_ready;

    if (argc < 4 || !check.stride) {
        fputs("usage: arm_rule_check instructions|tables|starts FILE DEBUG-FILE [STRIDE]\n",
              stderr);
        return 2;
    }
    check.check_site = strcmp(argv[1], "starts") != 0 ? check_rule : check_function;
    check.uses_tables = !strcmp(argv[1], "tables");
    set = module_set_new(&(struct module_search){.kernel_is_ours = true});
    check.module = set ? module_set_get(set, &(struct module_request){.path = argv[2]}) : NULL;
    dwarf = dwarf_begin(open(argv[3], O_RDONLY), DWARF_C_READ);
    check.reference = dwarf ? dwarf_getcfi(dwarf) : NULL;
    is_ready = check.module && module_elf(check.module) && !module_binary(check.module)->debug &&
               check.reference && !read_mapping_symbols(&check, dwarf_getelf(dwarf));
    if (is_ready)
        check_all(&check);
    else
        fputs("arm_rule_check: needs a file without its debug file, and .debug_frame\n", stderr);
    vec_free(&check.symbols);
    dwarf_end(dwarf);
    module_set_free(set);
    return !is_ready;
}

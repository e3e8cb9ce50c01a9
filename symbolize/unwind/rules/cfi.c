#include "symbolize/unwind/rules/cfi.h"

#include <dwarf.h>

/* At most 200 KB of rows and 43 KB of rules for a module. */
#define MAX_ROWS 8192
#define MAX_RULES 256

static Dwarf_CFI *eh_frame(struct cfi_tables *tables, struct module *module)
{
    if (!tables->tried_eh_frame && module_elf(module))
        tables->eh_frame = dwarf_getcfi_elf(module_elf(module));
    tables->tried_eh_frame = true;
    return tables->eh_frame;
}

static Dwarf_CFI *debug_frame(struct cfi_tables *tables, struct module *module)
{
    if (!tables->tried_debug_frame)
        tables->debug_frame = dwarf_getcfi(module_dwarf(module));
    tables->tried_debug_frame = true;
    return tables->debug_frame;
}

/* Recognises "register + constant" and "CFA + constant", which nearly every location is. */
static bool as_base_and_offset(const Dwarf_Op *operations, size_t count, struct saved_at *location)
{
    /* libdw starts a register's expression by pushing the CFA, whether or not that is used. */
    if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
        operations[1].atom != DW_OP_plus_uconst) {
        operations++;
        count--;
    }

    uint8_t atom = count ? operations[0].atom : 0;
    uint64_t base = REGISTER_CFA;
    uint64_t offset = 0;

    if (count == 2 && atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst) {
        offset = operations[1].number;
    } else if (count == 1 && atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        base = atom - DW_OP_breg0;
        offset = operations[0].number;
    } else if (count == 1 && atom == DW_OP_bregx && operations[0].number < REGISTER_COUNT) {
        base = operations[0].number;
        offset = operations[0].number2;
    } else if (count != 1 || atom != DW_OP_call_frame_cfa) {
        return false;
    }
    location->base = (uint8_t)base;
    location->offset = (int32_t)offset;
    return (int64_t)offset == location->offset;
}

/* Returns 0 or -ENOMEM. What cannot be expressed becomes LOCATION_UNKNOWN. */
static int translate(const Dwarf_Op *operations, size_t count, bool is_value,
                     struct expression_pool *pool, struct saved_at *location)
{
    if (count && operations[count - 1].atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    if (count == 1 && operations[0].atom == DW_OP_regx && operations[0].number < REGISTER_COUNT) {
        location->kind = LOCATION_VALUE;
        location->base = (uint8_t)operations[0].number;
    } else if (as_base_and_offset(operations, count, location)) {
        location->kind = is_value ? LOCATION_VALUE : LOCATION_MEMORY;
    } else if (count) {
        location->offset = expression_add(pool, operations, count);
        if (location->offset >= 0)
            location->kind = is_value ? LOCATION_EXPRESSION_VALUE : LOCATION_EXPRESSION_MEMORY;
    }
    return location->kind == LOCATION_UNKNOWN && location->offset == -ENOMEM ? -ENOMEM : 0;
}

/*
 * libdw's defaults call some callee-saved registers undefined, so "undefined" is believed only of
 * the return address, where it marks a thread's first frame.
 */
static int translate_register(Dwarf_Frame *frame, unsigned number, struct expression_pool *pool,
                              struct rule *rule)
{
    Dwarf_Op storage[3];
    Dwarf_Op *operations;
    size_t count;
    struct saved_at location = {0};

    if (!dwarf_frame_register(frame, (int)number, storage, &operations, &count)) {
        if (!count && operations && number == rule->return_register)
            rule->kind = RULE_THREAD_START;
        if (!count)
            return 0;
        if (translate(operations, count, false, pool, &location))
            return -ENOMEM;
    }
    rule_restore(rule, number, location.kind, location.base, location.offset);
    return 0;
}

static int translate_frame(Dwarf_Frame *frame, const struct architecture *architecture,
                           struct expression_pool *pool, struct rule *rule)
{
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op *operations;
    size_t count;

    if (return_register < 0 || return_register >= REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &count))
        return 0;
    rule->kind = RULE_STEP;
    rule->flags = is_signal ? RULE_SIGNAL_FRAME : 0;
    rule->return_register = (uint8_t)return_register;
    if (translate(operations, count, true, pool, &rule->cfa))
        return -ENOMEM;

    uint64_t wanted = architecture->tracked | REGISTER_BIT(return_register);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if ((wanted & REGISTER_BIT(number)) && translate_register(frame, number, pool, rule))
            return -ENOMEM;

    /* libdw spells out that the stack pointer becomes the CFA, which every rule implies. */
    struct saved_at *sp = rule_location(rule, architecture->sp);
    if (sp && sp->kind == LOCATION_VALUE && sp->base == REGISTER_CFA && !sp->offset)
        *sp = rule->restored[--rule->restored_count];
    return 1;
}

/* A handler returns to the first byte of a trampoline. Not all their CFI starts a byte early. */
static bool find_trampoline(Dwarf_CFI *table, const struct site *site, Dwarf_Frame **frame)
{
    bool is_signal = false;

    if (!site->is_caller || dwarf_cfi_addrframe(table, site->address + 1, frame))
        return false;
    dwarf_frame_info(*frame, NULL, NULL, &is_signal);
    if (!is_signal)
        free(*frame);
    return is_signal;
}

/* An expression lives in a pool, which may be emptied. */
static bool has_expression(const struct rule *rule)
{
    for (size_t i = 0; i < rule->restored_count; i++)
        if (rule->restored[i].kind > LOCATION_MEMORY)
            return true;
    return rule->cfa.kind > LOCATION_MEMORY;
}

/*
 * `next` is the position of the first row that ends after the address. After DW_CFA_restore_state
 * libdw gives too low a start, so a row is believed only from the lowest address asked about.
 */
static void remember_row(struct cfi_tables *tables, size_t next, uint64_t address,
                         Dwarf_Frame *frame, const struct rule *rule)
{
    Dwarf_Addr end;
    uint32_t id = 0;

    if (dwarf_frame_info(frame, NULL, &end, NULL) < 0 || end <= address)
        return;
    if (next < tables->rows.count && tables->rows.items[next].start < end) {
        if (!memcmp(&tables->rules.items[tables->rows.items[next].rule], rule, sizeof(*rule)))
            tables->rows.items[next].start = address;
        return;
    }
    if (tables->rows.count == MAX_ROWS || has_expression(rule))
        return;
    while (id < tables->rules.count && memcmp(&tables->rules.items[id], rule, sizeof(*rule)) != 0)
        id++;
    if (id == MAX_RULES || (id == tables->rules.count && vec_push(&tables->rules, *rule)) ||
        vec_reserve(&tables->rows, tables->rows.count + 1))
        return;

    struct cfi_row *row = &tables->rows.items[next];
    memmove(row + 1, row, (tables->rows.count++ - next) * sizeof(*row));
    *row = (struct cfi_row){address, end, id};
}

int cfi_find_rule(struct cfi_tables *tables, const struct site *site, struct expression_pool *pool,
                  struct rule *rule)
{
    Dwarf_Frame *frame;

    if (tables->architecture != site->architecture)
        tables->rows.count = tables->rules.count = 0;
    tables->architecture = site->architecture;

    size_t next = vec_count_up_to(&tables->rows, end, site->address);
    if (next < tables->rows.count && tables->rows.items[next].start <= site->address) {
        *rule = tables->rules.items[tables->rows.items[next].rule];
        return 1;
    }

    /* libdw takes a missing table for a miss. */
    bool is_in_eh_frame =
        !dwarf_cfi_addrframe(eh_frame(tables, site->module), site->address, &frame);
    if (!is_in_eh_frame &&
        dwarf_cfi_addrframe(debug_frame(tables, site->module), site->address, &frame) &&
        !find_trampoline(tables->eh_frame, site, &frame))
        return 0;

    int found = translate_frame(frame, site->architecture, pool, rule);
    if (found > 0 && is_in_eh_frame)
        remember_row(tables, next, site->address, frame, rule);
    free(frame);
    return found;
}

void cfi_tables_close(struct cfi_tables *tables)
{
    if (tables->eh_frame)
        dwarf_cfi_end(tables->eh_frame);
    vec_free(&tables->rows);
    vec_free(&tables->rules);
}

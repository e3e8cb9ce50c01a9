#include "symbolize/unwind/go.h"

#include "symbolize/module_query.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2
};

struct go_function {
    const char *name;
    uint8_t flags;
    uint32_t frame_size; /* at the site, without a pushed return address */
};

static struct cursor from_offset(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

static uint32_t word_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_u32(&cursor);
}

static uint64_t table_address(const struct module *module)
{
    GElf_Shdr header;

    if (module_section(module, ".gopclntab", &header) ||
        module_section(module, ".data.rel.ro.gopclntab", &header))
        return header.sh_addr;
    return module_section(module, ".go.buildinfo", &header)
               ? module_symbol_value(module, "runtime.pclntab")
               : 0;
}

/* The header leaves it to a relocation in some builds. */
static uint64_t find_text_start(const struct module *module)
{
    uint64_t symbol = module_symbol_value(module, "runtime.text");
    GElf_Shdr header;

    /* A C linker, which leaves .init behind, puts other code first. */
    if (symbol || module_section(module, ".init", &header))
        return symbol;
    return module_section(module, ".text", &header) ? header.sh_addr : 0;
}

void go_tables_read(struct go_tables *tables, struct cursor whole, size_t word_size)
{
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    uint64_t words[8];

    tables->looked = true;
    cursor_u16(&header);
    tables->instruction_unit = cursor_u8(&header);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u8(&header) != word_size)
        return;
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        words[i] = cursor_uint(&header, word_size);
    tables->text_start = words[2];
    tables->names = from_offset(whole, words[3]);
    tables->values = from_offset(whole, words[6]);
    tables->functions = from_offset(whole, words[7]);
    tables->flags_offset = magic == MAGIC_1_18 ? 37 : 41;
    if (!header.failed && words[0] < tables->functions.left / 8)
        tables->function_count = words[0];
}

static void open_tables(struct go_tables *tables, struct module *module, size_t word_size)
{
    uint64_t address = table_address(module);
    size_t size = 0;
    const uint8_t *bytes = address ? module_bytes(module, address, &size) : NULL;

    go_tables_read(tables, cursor_over(bytes, size), word_size);
    if (tables->function_count && !tables->text_start)
        tables->text_start = find_text_start(module);
    if (!tables->text_start)
        tables->function_count = 0;
}

/* A run of (change of value, length of code) pairs, starting from -1 at the function's entry. */
static bool value_at(const struct go_tables *tables, uint32_t table, uint64_t offset,
                     uint32_t *value)
{
    struct cursor pairs = from_offset(tables->values, table);

    *value = UINT32_MAX;
    for (uint64_t end = 0; end <= offset;) {
        uint32_t change = (uint32_t)cursor_delta(&pairs);

        if (pairs.failed || (!change && end))
            return false;
        *value += change;
        end += cursor_varint(&pairs) * tables->instruction_unit;
    }
    return table && *value < INT32_MAX / 2;
}

/* The index holds (entry, record) offsets in order of entry, and then the end of the code. */
static bool find_function(const struct go_tables *tables, uint64_t address,
                          struct go_function *function)
{
    uint64_t offset = address - tables->text_start;
    uint64_t low = 0;
    uint64_t high = tables->function_count;

    if (!high || offset < word_at(tables->functions, 0) ||
        offset >= word_at(tables->functions, high * 8))
        return false;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        if (word_at(tables->functions, middle * 8) <= offset)
            low = middle;
        else
            high = middle;
    }

    struct cursor record = from_offset(tables->functions, word_at(tables->functions, low * 8 + 4));
    struct cursor name = from_offset(tables->names, word_at(record, 4));
    struct cursor flags = from_offset(record, tables->flags_offset);
    function->name = cursor_string(&name);
    function->flags = cursor_u8(&flags);
    return !flags.failed && value_at(tables, word_at(record, 16), offset - word_at(record, 0),
                                     &function->frame_size);
}

static bool is_named(const struct go_function *function, const char *name)
{
    return !strcmp(function->name, name);
}

/* A frame exists for a few instructions before rbp points at it, and for one after. */
static bool is_changing_frame_pointer(const struct site *site)
{
    static const char *const starts[] = {"\x48\x89\x6c", "\x48\x89\xac", "\x48\x8d\x6c",
                                         "\x48\x8d\xac", "\x48\x89\xe5", "\x48\x83\xc4",
                                         "\x48\x81\xc4"};
    size_t size = 0;
    const uint8_t *code = site->is_caller ? NULL : module_bytes(site->module, site->address, &size);

    for (size_t i = 0; code && size >= 3 && i < ARRAY_COUNT(starts); i++)
        if (!memcmp(code, starts[i], 3))
            return true;
    return false;
}

/* No register is callee-saved in Go, but 64-bit code keeps frame pointers. */
static void plain_rule(const struct architecture *architecture, const struct site *site,
                       const struct go_function *function, struct rule *rule)
{
    int32_t size = (int32_t)function->frame_size;
    int32_t word = architecture->word_size;
    bool has_frame_pointer = size && word == 8;

    if (architecture->link_register == REGISTER_NONE) {
        has_frame_pointer = has_frame_pointer && !is_changing_frame_pointer(site);
        *rule = rule_step(architecture->sp, size + word, architecture->pc);
        rule_saved_at(rule, architecture->pc, -word);
        if (is_named(function, "runtime.asyncPreempt"))
            rule->flags |= RULE_SIGNAL_FRAME;
    } else {
        has_frame_pointer = has_frame_pointer && site->is_caller;
        *rule = rule_step(architecture->sp, size, architecture->link_register);
        if (size)
            rule_saved_at(rule, architecture->link_register, -size);
    }
    rule_forget(rule, architecture->callee_saved & ~REGISTER_BIT(architecture->fp));
    if (has_frame_pointer) {
        rule->flags |= RULE_KEEPS_FRAME_POINTER;
        rule_restore(rule, architecture->fp, LOCATION_MEMORY, architecture->fp, 0);
    }
}

/*
 * These call on the thread's own stack, at its top. The goroutine that asked is reached through
 * the function's frame pointer. Where it has none, that top is the outermost frame there is.
 */
static void switching_rule(const struct architecture *architecture, const struct site *site,
                           const struct go_function *function, struct rule *rule)
{
    if (architecture->id != ARCH_X86_64 || !function->frame_size ||
        is_named(function, "runtime.mcall") || is_named(function, "runtime.morestack")) {
        rule->kind = site->is_caller ? RULE_THREAD_START : RULE_STACK_SWITCH;
        return;
    }
    *rule = rule_step(architecture->fp, 16, architecture->pc);
    rule->flags = RULE_MAY_SWITCH_STACK;
    rule_saved_at(rule, architecture->pc, -8);
    rule_saved_at(rule, architecture->fp, -16);
}

bool go_find_rule(struct go_tables *tables, const struct architecture *architecture,
                  const struct site *site, struct rule *rule)
{
    struct go_function function;

    if (!tables->looked)
        open_tables(tables, site->module, architecture->word_size);
    if (!find_function(tables, site->address, &function))
        return false;

    bool writes_sp = function.flags & FLAG_WRITES_SP;
    if (is_named(&function, "runtime.sigtramp")) {
        rule->kind = RULE_STACK_SWITCH;
    } else if ((function.flags & FLAG_TOP_FRAME) || !strncmp(function.name, "_rt0_", 5) ||
               (site->is_caller && is_named(&function, "runtime.clone"))) {
        rule->kind = RULE_THREAD_START;
    } else if (writes_sp && (site->is_caller || site->attempt)) {
        switching_rule(architecture, site, &function, rule);
    } else {
        plain_rule(architecture, site, &function, rule);
        /* It may or may not have switched yet. */
        if (writes_sp)
            rule->flags |=
                RULE_DOUBTFUL | (is_named(&function, "runtime.clone") ? RULE_AFTER_CLONE : 0);
    }
    return true;
}

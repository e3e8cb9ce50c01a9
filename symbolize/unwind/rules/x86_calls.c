#include "symbolize/unwind/rules/x86_calls.h"

#include "symbolize/unwind/rules/x86_file.h"
#include "symbolize/unwind/rules/x86_known.h"

#define MAX_CALL_BYTES 8
#define MAX_SETJMP_DISTANCE 768
#define MAX_SEARCHED_TEXT_BYTES (4 << 20)
#define MAX_WRAPPER_BYTES 64
#define MAX_PLACES 512
#define MAX_INSTRUCTIONS 65536

/* A search for the callee in all the code that a call's target leads to by jumps. */
struct jump_search {
    struct module *module;
    const struct site *callee;
    uint64_t places[MAX_PLACES]; /* each is a function's start, or a label in code without bounds */
    size_t place_count, budget;
    enum call_verdict verdict; /* the best so far */
};

/* x86 code cannot be decoded backwards, so each length that a call can have is tried. */
static bool ends_indirect_call(const struct site *site)
{
    struct x86_instruction call;

    for (unsigned length = 2; length <= MAX_CALL_BYTES; length++)
        if (x86_decode_at(site->module, site->address + 1 - length, &call) &&
            call.length == length && x86_is_indirect_call(&call))
            return true;
    return false;
}

/* The target of the direct call that ends at the site, or 0. */
static uint64_t direct_target(const struct site *site)
{
    uint64_t start = site->address + 1 - DIRECT_CALL_BYTES;
    struct x86_instruction call;

    return x86_decode_at(site->module, start, &call) && call.opcode == 0xe8 &&
                   call.length == DIRECT_CALL_BYTES
               ? x86_target(&call, start)
               : 0;
}

bool x86_follows_call(const struct site *site)
{
    return !module_elf(site->module) || direct_target(site) || ends_indirect_call(site);
}

bool x86_calls_pointer_after(const struct site *site, uint64_t callee)
{
    struct site earlier = *site;

    if (!ends_indirect_call(site))
        return false;
    while (site->address - --earlier.address <= MAX_SETJMP_DISTANCE)
        if (direct_target(&earlier) == callee)
            return true;
    return false;
}

static void conclude(struct jump_search *search, enum call_verdict verdict)
{
    search->verdict = verdict > search->verdict ? verdict : search->verdict;
}

static void add_place(struct jump_search *search, uint64_t address)
{
    struct code_range function;

    if (!binary_stub_at(module_binary(search->module), address) &&
        x86_function_range(search->module, address, &function))
        address = function.start;
    for (size_t i = 0; i < search->place_count; i++)
        if (search->places[i] == address)
            return;
    if (search->place_count == MAX_PLACES)
        conclude(search, CALL_POSSIBLE);
    else
        search->places[search->place_count++] = address;
}

static bool holds_callee(const struct jump_search *search, uint64_t start, uint64_t end)
{
    return search->module == search->callee->module &&
           search->callee->address - start < end - start;
}

/* `mov %reg, (%rsp); ret` is a retpoline's jump, and `push; ret` another way to write one. */
static bool is_disguised_jump(const struct x86_instruction *instruction,
                              const struct x86_instruction *previous)
{
    return x86_is_return(instruction) &&
           ((previous->opcode == 0x89 && previous->base == X86_SP && !previous->displacement) ||
            (previous->opcode >= 0x50 && previous->opcode <= 0x57) || previous->opcode == 0x68);
}

/* Reads a whole function, or without bounds the straight run from `start`, and notes its jumps. */
static void search_code(struct jump_search *search, uint64_t start)
{
    struct code_range range = {.start = start, .end = UINT64_MAX};
    bool has_bounds = x86_function_range(search->module, start, &range);
    struct x86_instruction next, previous = {0};
    uint64_t at = start;

    if (has_bounds && holds_callee(search, range.start, range.end))
        conclude(search, CALL_CONFIRMED);
    for (; at < range.end && search->verdict != CALL_CONFIRMED; at += next.length) {
        if (!search->budget || !x86_decode_at(search->module, at, &next)) {
            conclude(search, CALL_POSSIBLE);
            return;
        }
        search->budget--;
        if (holds_callee(search, at, at + next.length))
            conclude(search, CALL_CONFIRMED);
        if ((x86_is_jump(&next) || x86_is_branch(&next)) &&
            (!has_bounds || x86_target(&next, at) - range.start >= range.end - range.start))
            add_place(search, x86_target(&next, at));
        if ((x86_is_indirect_jump(&next) && !(has_bounds && x86_is_switch(&next, &previous))) ||
            is_disguised_jump(&next, &previous))
            conclude(search, CALL_POSSIBLE);
        /* A retpoline calls its own tail, and returns from there to somewhere else. */
        if (x86_is_direct_call(&next) && next.immediate > 0 && next.immediate < 16 && at == start)
            add_place(search, x86_target(&next, at));
        if (!has_bounds && x86_ends_run(&next))
            return;
        if (!x86_is_padding(&next))
            previous = next;
    }
    /* Assembly may run on into the next function. A final call is one that does not return. */
    if (at >= range.end && !x86_ends_run(&previous) && !x86_is_direct_call(&previous) &&
        !x86_is_indirect_call(&previous))
        add_place(search, at);
}

static enum call_verdict search_from(struct module *module, uint64_t target,
                                     const struct site *callee, bool follows_stubs);

/* An indirect function's symbol is code that returns the address of one of its variants. */
// NOLINTNEXTLINE(misc-no-recursion): stubs are followed only once
static bool has_variant(const struct span *resolver, const struct site *callee)
{
    struct x86_instruction next;

    for (uint64_t at = resolver->start;
         at < span_end(resolver) && x86_decode_at(callee->module, at, &next); at += next.length)
        if (next.opcode == 0x8d && next.is_fixed_address &&
            search_from(callee->module, at + next.length + (uint64_t)(int64_t)next.displacement,
                        callee, false) == CALL_CONFIRMED)
            return true;
    return false;
}

/* The loader chooses what a PLT stub leads to, so nothing but its name tells. */
// NOLINTNEXTLINE(misc-no-recursion): stubs are followed only once
static enum call_verdict check_stub(struct module *module, const char *name,
                                    const struct site *callee)
{
    enum call_verdict best = CALL_UNLIKELY;
    struct code_range function;
    GElf_Shdr section;
    bool is_defined = false;

    /* With lazy binding, any stub leads to the loader first. */
    if (!module_elf(callee->module) || name[0] == '*' ||
        !strncmp(module_name(callee->module), "ld-", 3) ||
        module_arch(callee->module) != module_arch(module))
        return CALL_POSSIBLE;
    module_symbol_range(callee->module, callee->address, &function); /* loads the symbols */

    const struct symbols *symbols = &module_binary(callee->module)->symbols;
    size_t length = strcspn(name, "@");
    vec_for_each(span, &symbols->index.all) {
        const struct symbol *symbol = &symbols->all.items[span->id];

        if (symbol->raw[0] != name[0] || strncmp(symbol->raw, name, length) != 0 ||
            (symbol->raw[length] && symbol->raw[length] != '@'))
            continue;
        is_defined = true;

        enum call_verdict verdict = search_from(callee->module, span->start, callee, false);
        if (verdict == CALL_CONFIRMED || (symbol->is_alias && has_variant(span, callee)))
            return CALL_CONFIRMED;
        /* 32-bit resolvers compute their addresses. */
        if (verdict == CALL_POSSIBLE || (symbol->is_alias && !x86_is_64_bit(module)))
            best = CALL_POSSIBLE;
    }
    if (is_defined)
        return best;
    /* A library may pass the call on to a third one, but hardly back to the program. */
    return callee->module == module && module_kind(module) == MODULE_PROGRAM &&
                   module_section(module, ".interp", &section)
               ? CALL_UNLIKELY
               : CALL_POSSIBLE;
}

// NOLINTNEXTLINE(misc-no-recursion): stubs are followed only once
static enum call_verdict search_from(struct module *module, uint64_t target,
                                     const struct site *callee, bool follows_stubs)
{
    struct binary *binary = module_binary(module);
    struct jump_search search = {.module = module, .callee = callee, .budget = MAX_INSTRUCTIONS};
    struct code_range unused;

    module_symbol_range(module, target, &unused); /* stubs are named once symbols are loaded */
    add_place(&search, target);
    for (size_t i = 0; i < search.place_count && search.verdict != CALL_CONFIRMED; i++) {
        const struct span *stub = binary_stub_at(binary, search.places[i]);

        if (!stub)
            search_code(&search, search.places[i]);
        else if (holds_callee(&search, stub->start, span_end(stub)))
            conclude(&search, CALL_CONFIRMED);
        else if (!follows_stubs || (callee->module == module && x86_is_in_plt(callee)))
            conclude(&search, CALL_POSSIBLE);
        else
            conclude(&search, check_stub(module, binary->stubs.all.items[stub->id].raw, callee));
    }
    return search.verdict;
}

enum call_verdict x86_check_call(const struct site *caller, const struct site *callee)
{
    if (!module_elf(caller->module))
        return CALL_POSSIBLE;

    uint64_t target = direct_target(caller);
    enum call_verdict verdict = target && x86_code_at(caller->module, target).left
                                    ? search_from(caller->module, target, callee, true)
                                    : CALL_IMPOSSIBLE;
    return verdict < CALL_POSSIBLE && ends_indirect_call(caller) ? CALL_POSSIBLE : verdict;
}

bool x86_has_several_callers(const struct site *site)
{
    struct code_range function;
    GElf_Shdr text;
    unsigned count = 0;

    if (!x86_function_range(site->module, site->address, &function) ||
        !module_section(site->module, ".text", &text))
        return false;
    if (text.sh_size > MAX_SEARCHED_TEXT_BYTES)
        return true;

    struct cursor code = x86_code_at(site->module, text.sh_addr);
    for (uint64_t at = text.sh_addr; code.left && at - text.sh_addr < text.sh_size; at++) {
        if (cursor_u8(&code) != 0xe8 || at - function.start < function.end - function.start)
            continue;

        struct cursor operand = code;
        count += at + DIRECT_CALL_BYTES + (uint64_t)(int32_t)cursor_u32(&operand) == function.start;
    }
    return count > 1;
}

bool x86_summarize(const struct site *site, struct instruction_summary *summary)
{
    struct x86_instruction instruction;

    if (!x86_decode_at(site->module, site->address, &instruction))
        return false;
    *summary = (struct instruction_summary){INSTRUCTION_OTHER, instruction.length};
    if (x86_is_direct_call(&instruction) || x86_is_indirect_call(&instruction))
        summary->kind = INSTRUCTION_CALL;
    else if (x86_is_return(&instruction))
        summary->kind = INSTRUCTION_RETURN;
    else if (x86_ends_run(&instruction) || x86_is_branch(&instruction))
        summary->kind = INSTRUCTION_JUMP;
    return true;
}

uint64_t x86_function_start(const struct site *site)
{
    struct code_range range;

    if (!x86_function_range(site->module, site->address, &range))
        return 0;

    const struct span *stub = binary_stub_at(module_binary(site->module), site->address);
    return stub ? stub->start : range.start;
}

bool x86_call_target(const struct site *caller, struct site *target)
{
    *target = (struct site){caller->architecture, caller->module, .address = direct_target(caller)};
    return target->address;
}

/* Whether a call goes to `callee`'s function, at `start`: directly, by a stub or a short wrapper.
 */
static bool is_call_of(struct module *module, uint64_t target, const struct site *callee,
                       uint64_t start)
{
    struct code_range range;

    if (module == callee->module && target == start)
        return true;
    return (binary_stub_at(module_binary(module), target) ||
            (x86_function_range(module, target, &range) &&
             range.end - range.start <= MAX_WRAPPER_BYTES)) &&
           search_from(module, target, callee, true) == CALL_CONFIRMED;
}

uint64_t x86_find_call(const struct site *within, uint32_t reach, const struct site *callee)
{
    uint64_t start = x86_function_start(callee), found = 0;
    struct x86_instruction next;
    struct code_range range;

    if (!start || !x86_function_range(within->module, within->address, &range))
        return 0;
    for (uint64_t at = range.start; at < range.end && at <= within->address + reach;
         at += next.length) {
        if (!x86_decode_at(within->module, at, &next))
            return 0;
        if (!x86_is_direct_call(&next) || at + reach < within->address ||
            !is_call_of(within->module, x86_target(&next, at), callee, start))
            continue;
        if (found && reach == CALL_ANYWHERE)
            return 0;
        if (!found || at < within->address)
            found = at + next.length;
    }
    return found;
}

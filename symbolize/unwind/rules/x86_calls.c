#include "symbolize/unwind/rules/x86_calls.h"

#include "symbolize/unwind/rules/x86_file.h"
#include "symbolize/unwind/rules/x86_known.h"

#define MAX_CALL_BYTES 8
#define DIRECT_CALL_BYTES 5
#define MAX_SETJMP_DISTANCE 768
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

/* The loader chooses what a PLT stub leads to, so nothing but its name tells. */
// NOLINTNEXTLINE(misc-no-recursion): stubs are followed only once
static enum call_verdict check_stub(struct module *module, const char *name,
                                    const struct site *callee)
{
    uint64_t definition = module_symbol_value(callee->module, name);
    GElf_Shdr section;

    if (definition && module_arch(callee->module) == module_arch(module))
        return search_from(callee->module, definition, callee, false) == CALL_CONFIRMED
                   ? CALL_CONFIRMED
                   : CALL_POSSIBLE;
    /* A library may pass the call on to a third one, but hardly back to the program. */
    return callee->module == module && module_kind(module) == MODULE_PROGRAM && name[0] != '*' &&
                   module_section(module, ".interp", &section)
               ? CALL_IMPOSSIBLE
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
    return verdict == CALL_IMPOSSIBLE && ends_indirect_call(caller) ? CALL_POSSIBLE : verdict;
}

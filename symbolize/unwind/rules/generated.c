#include "symbolize/unwind/rules/generated.h"

#include "symbolize/unwind/rules/cfi.h"
#include "symbolize/unwind/x86/trace.h"
#include "symbolize/x86/decode.h"

#define WORD 8
#define TRACED_BYTES 2048 /* on either side of the site */
#define MAX_CALL_BYTES 8
#define MAX_ENTRY_BYTES 64
#define ENDBR_BYTES 4
#define PUSH_RBP 0x55

/* The rules for one site, best first. Attempt n gets the nth. */
struct candidates {
    struct rule rules[RULE_MAX_ATTEMPTS];
    size_t count;
};

static void offer(struct candidates *candidates, struct rule rule)
{
    rule.flags |= RULE_DOUBTFUL;
    if (candidates->count < RULE_MAX_ATTEMPTS)
        candidates->rules[candidates->count++] = rule;
}

static int offer_table(struct candidates *candidates, const struct site *site,
                       struct expression_pool *pool)
{
    struct image *image = jit_unwind_table(module_jit(site->module), site->address);
    struct cfi_tables tables = {.tried_eh_frame = true, .tried_debug_frame = true};
    struct rule rule = {0};

    if (!image)
        return 0;
    tables.eh_frame = dwarf_getcfi_elf(image->elf);

    int found = cfi_find_rule(&tables, site, pool, &rule);
    if (found > 0 && rule.kind == RULE_STEP)
        offer(candidates, rule);
    cfi_tables_close(&tables);
    image_free(image);
    return found < 0 ? found : 0;
}

/* The attempts that the architecture makes for code that it cannot read. */
static void offer_frame_pointer(struct candidates *candidates, const struct site *site,
                                unsigned flags)
{
    struct site generic = *site;
    struct rule rule = {0};

    for (generic.attempt = 0; generic.attempt < RULE_MAX_ATTEMPTS &&
                              site->architecture->rule_without_cfi(&generic, &rule);
         generic.attempt++) {
        rule.flags |= rule.cfa.base == site->architecture->fp ? flags : 0;
        offer(candidates, rule);
        rule = (struct rule){0};
    }
}

/*
 * Interrupted x86-64 code may have no frame yet, none any more, or none at all. The frame pointer
 * is then its caller's, and following it would skip that caller. The way to its return tells.
 * `start` and `end` are the code's bounds, or 0.
 */
static bool trace_from_sp(const struct site *site, uint64_t start, uint64_t end, struct rule *rule)
{
    uint8_t bytes[2 * TRACED_BYTES];
    struct x86_code code = {site->architecture, bytes, site->address, .is_one_function = end != 0};

    if (site->is_caller || site->architecture->id != ARCH_X86_64)
        return false;
    if (end)
        code.start = site->address - start < TRACED_BYTES ? start : site->address - TRACED_BYTES;
    code.size = jit_read(module_jit(site->module), code.start, bytes,
                         end && end - code.start < sizeof(bytes) ? (size_t)(end - code.start)
                                                                 : sizeof(bytes));
    *rule = (struct rule){0};
    return code.size > site->address - code.start &&
           x86_rule_to_return(&code, site->address, false, rule) &&
           rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == site->architecture->sp;
}

/* A frame of this size, with the return address at its top and below that the caller's rbp. */
static struct rule fixed_frame_rule(const struct architecture *architecture, int32_t size)
{
    struct rule rule = rule_step(architecture->sp, size, architecture->pc);

    rule.methods = STACK_BY_INSTRUCTIONS;
    rule_forget(&rule, architecture->callee_saved & ~REGISTER_BIT(architecture->fp));
    rule_saved_at(&rule, architecture->pc, -WORD);
    if (size > WORD)
        rule_saved_at(&rule, architecture->fp, -2 * WORD);
    return rule;
}

static void offer_compiled_method(struct candidates *candidates, const struct site *site,
                                  const struct code_blob *blob)
{
    struct rule whole = fixed_frame_rule(site->architecture, (int32_t)blob->frame_bytes);
    struct rule traced;

    whole.flags = blob->keeps_frame_pointer ? RULE_KEEPS_FRAME_POINTER : 0;
    /* A trace that crossed a call which never returns can give any size. */
    if (trace_from_sp(site, blob->start, blob->end, &traced) &&
        (traced.cfa.offset <= 2 * WORD || traced.cfa.offset == whole.cfa.offset)) {
        traced.flags |= traced.cfa.offset > 2 * WORD ? whole.flags : 0;
        offer(candidates, traced);
        return;
    }
    offer(candidates, whole);
    /* Frames are aligned to 16 bytes, so before its prologue the first rule finds no return
     * address. */
    if (!site->is_caller)
        offer(candidates, fixed_frame_rule(site->architecture, WORD));
}

static void offer_jvm_code(struct candidates *candidates, const struct site *site)
{
    struct jit *jit = module_jit(site->module);
    struct code_blob blob = jit_jvm_blob(jit, site->address);
    /* A call returns with the frame pointer as it was, but a method's entry has not set it yet. */
    unsigned doubt = site->is_caller ? 0 : RULE_MAY_SKIP_FRAMES;
    size_t first = candidates->count;
    struct rule traced;

    switch (blob.kind) {
    case BLOB_FIXED_FRAME:
        offer_compiled_method(candidates, site, &blob);
        break;
    case BLOB_FRAMELESS:
        if (!site->is_caller)
            offer(candidates, fixed_frame_rule(site->architecture, WORD));
        break;
    case BLOB_INTERPRETER:
        offer_frame_pointer(candidates, site, doubt);
        /* It extends its caller's frame, and keeps the caller's own stack pointer below rbp. */
        if (candidates->count > first && site->architecture->id == ARCH_X86_64) {
            candidates->count = first + 1;
            candidates->rules[first].flags &= ~RULE_MAY_BE_FRAMELESS;
            rule_saved_at(&candidates->rules[first], site->architecture->sp, -3 * WORD);
        }
        break;
    case BLOB_OTHER:
        if (trace_from_sp(site, blob.start, blob.end, &traced))
            offer(candidates, traced);
        offer_frame_pointer(candidates, site, doubt);
        break;
    default:
        if (jit_frame_pointers(jit) != FRAME_POINTERS_OMITTED)
            offer_frame_pointer(
                candidates, site,
                jit_frame_pointers(jit) == FRAME_POINTERS_KEPT ? 0 : RULE_MAY_SKIP_FRAMES);
    }
}

static bool is_call(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xe8 ||
           (instruction->opcode == 0xff && (instruction->reg & 7) == 2);
}

/*
 * V8's baseline code has its frame built by the first function that it calls, which no trace can
 * see. Until that call has returned, there may be none.
 */
static bool may_lack_v8_frame(const struct site *site, uint64_t start)
{
    uint8_t bytes[MAX_ENTRY_BYTES];
    uint64_t size = site->address + site->is_caller - start;
    struct x86_instruction next;

    if (jit_runtime(module_jit(site->module)) != RUNTIME_NODE || size > sizeof(bytes) ||
        jit_read(module_jit(site->module), start, bytes, (size_t)size) != size)
        return false;
    for (size_t at = 0; at < size; at += next.length)
        if (!x86_decode(bytes + at, (size_t)size - at, true, &next) || next.opcode == PUSH_RBP ||
            (is_call(&next) && !(site->is_caller && at + next.length == size)))
            return false;
    return true;
}

/*
 * With -X perf, CPython calls each function through a copy of one stub. Its size tells which of two
 * it is, also where its bytes cannot be read. Either may start with an endbr64.
 *
 *     11 bytes: sub $8, %rsp; call *%rcx; add $8, %rsp; ret
 *      8 bytes: push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret
 */
static bool offer_python_stub(struct candidates *candidates, const struct site *site,
                              struct jit_place place)
{
    static const uint8_t stub[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3};
    const uint64_t last_byte_of_call = 5;
    uint8_t bytes[sizeof(stub)];

    if (site->architecture->id != ARCH_X86_64)
        return false;
    /* With -X perf_jit the latest stubs are still in Python's buffer, and only their bytes tell. */
    if (!place.name && site->is_caller &&
        jit_read(module_jit(site->module), site->address - last_byte_of_call, bytes,
                 sizeof(bytes)) == sizeof(bytes) &&
        memcmp(bytes, stub, sizeof(stub)) == 0)
        place = (struct jit_place){"py::", site->address - last_byte_of_call, .size = sizeof(stub)};

    uint64_t prefix = place.size > sizeof(stub) ? ENDBR_BYTES : 0, size = place.size - prefix;
    uint64_t offset = site->address - place.start;
    if (!place.name || strncmp(place.name, "py::", strlen("py::")) != 0 ||
        (size != 11 && size != 8))
        return false;

    bool has_frame = offset > prefix && offset < place.size - 1;
    struct rule rule =
        rule_step(site->architecture->sp, has_frame ? 2 * WORD : WORD, site->architecture->pc);
    rule_saved_at(&rule, site->architecture->pc, -WORD);
    if (has_frame && size == 8)
        rule_saved_at(&rule, site->architecture->fp, -2 * WORD);
    offer(candidates, rule);
    return true;
}

static void offer_other_code(struct candidates *candidates, const struct site *site)
{
    struct jit_place place = jit_find(module_jit(site->module), site->address);
    struct rule traced;

    if (offer_python_stub(candidates, site, place))
        return;
    if (place.size && site->architecture->id == ARCH_X86_64 &&
        (site->address == place.start || may_lack_v8_frame(site, place.start)))
        offer(candidates, fixed_frame_rule(site->architecture, WORD));
    /* Without bounds, a trace may run on into the next function: only a bare frame is believed. */
    if (trace_from_sp(site, place.start, place.start + place.size, &traced) &&
        (place.size || traced.cfa.offset <= 2 * WORD))
        offer(candidates, traced);
    offer_frame_pointer(candidates, site, 0);
}

int generated_find_rule(const struct site *site, struct expression_pool *pool, struct rule *rule)
{
    struct candidates candidates = {.count = 0};

    if (offer_table(&candidates, site, pool))
        return -ENOMEM;
    if (jit_runtime(module_jit(site->module)) == RUNTIME_JVM)
        offer_jvm_code(&candidates, site);
    else
        offer_other_code(&candidates, site);
    if (site->attempt < candidates.count)
        *rule = candidates.rules[site->attempt];
    return 0;
}

bool generated_is_java_method(const struct site *site)
{
    struct jit *jit = module_jit(site->module);
    enum blob_kind kind = jit_jvm_blob(jit, site->address).kind;
    const char *name = jit_find(jit, site->address).name;

    return kind == BLOB_FIXED_FRAME || (kind == BLOB_UNKNOWN && name && strchr(name, '.'));
}

bool generated_follows_call(const struct site *site)
{
    struct jit *jit = module_jit(site->module);
    bool is_jvm = jit_runtime(jit) == RUNTIME_JVM;
    enum blob_kind kind = jit_jvm_blob(jit, site->address).kind;
    struct x86_instruction call;
    uint8_t bytes[MAX_CALL_BYTES];

    /* The JVM's interpreter pushes a return address of its choice, and jumps. */
    if (site->architecture->id != ARCH_X86_64 ||
        (is_jvm && (kind == BLOB_INTERPRETER || kind == BLOB_UNKNOWN)) ||
        jit_read(jit, site->address + 1 - sizeof(bytes), bytes, sizeof(bytes)) != sizeof(bytes))
        return true;
    /* The process that was read may be the parent of the one that generated this code. */
    if (memcmp(bytes, (uint8_t[sizeof(bytes)]){0}, sizeof(bytes)) == 0)
        return true;
    for (size_t length = 2; length <= sizeof(bytes); length++)
        if (x86_decode(bytes + sizeof(bytes) - length, length, true, &call) &&
            call.length == length && is_call(&call))
            return true;
    return false;
}

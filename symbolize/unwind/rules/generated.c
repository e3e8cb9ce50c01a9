#include "symbolize/unwind/rules/generated.h"

#include "symbolize/unwind/rules/cfi.h"
#include "symbolize/unwind/rules/dotnet.h"
#include "symbolize/unwind/rules/jvm.h"
#include "symbolize/x86/decode.h"

#define MAX_CALL_BYTES 8
#define MAX_ENTRY_BYTES 64
#define ENDBR_BYTES 4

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
        offer_rule(candidates, rule);
    cfi_tables_close(&tables);
    image_free(image);
    return found < 0 ? found : 0;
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
    offer_rule(candidates, rule);
    return true;
}

/*
 * Without bounds, a trace may run on into the next function, and then finds a bare return address.
 * That is never so for a caller, whose frame is a multiple of 16 bytes.
 */
static void offer_trace(struct candidates *candidates, const struct site *site,
                        struct jit_place place)
{
    enum runtime runtime = jit_runtime(module_jit(site->module));
    struct rule rule;

    /* All of V8's callers keep a frame pointer. */
    if ((site->is_caller && runtime == RUNTIME_NODE) ||
        !trace_from_sp(site, place.start, place.start + place.size, &rule))
        return;

    const struct saved_at *fp = rule_location(&rule, site->architecture->fp);
    bool saves_fp = fp && fp->kind == LOCATION_MEMORY;
    if (site->is_caller ? saves_fp || rule.cfa.offset % (2 * WORD)
                        : !place.size && rule.cfa.offset > 2 * WORD && runtime != RUNTIME_DOTNET)
        return;
    if (saves_fp && rule.cfa.offset > 2 * WORD)
        rule.flags |= RULE_KEEPS_FRAME_POINTER;
    offer_rule(candidates, rule);
}

static void offer_other_code(struct candidates *candidates, const struct site *site)
{
    struct jit_place place = jit_find(module_jit(site->module), site->address);

    if (offer_python_stub(candidates, site, place) ||
        offer_dotnet_replacement(candidates, site, place))
        return;
    if (place.size && site->architecture->id == ARCH_X86_64 &&
        (site->address == place.start || may_lack_v8_frame(site, place.start)))
        offer_rule(candidates, fixed_frame_rule(site->architecture, WORD));
    offer_trace(candidates, site, place);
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

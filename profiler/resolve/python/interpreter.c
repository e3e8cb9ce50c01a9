#include "profiler/resolve/python/interpreter.h"

#include "symbolize/bounds/function_bounds.h"
#include "symbolize/x86/decode.h"

#define RELEASE_CANDIDATE 0xc /* layouts still change in alphas and betas */

/* Positions in _Py_DebugOffsets, an array of 64-bit words at the start of the runtime. */
enum {
    DEBUG_FREE_THREADED = 2,
    DEBUG_RUNTIME_INTERPRETERS = 5,
    DEBUG_INTERPRETER_NEXT = 8,
    DEBUG_INTERPRETER_THREADS = 9,
};

/* In the structs of glibc, of musl from 1.2.2 on, and of older musl. */
static const uint16_t tid_offsets[ARCH_COUNT][3] = {
    [ARCH_X86_64] = {720, 48, 56},
    [ARCH_ARM] = {104, 16, 28},
    [ARCH_AARCH64] = {208, 32, 56},
};

static struct cursor bytes_at(struct module *module, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = address ? module_bytes(module, address, &size) : NULL;

    return cursor_over(bytes, bytes ? size : 0);
}

static uint64_t debug_word(struct module *module, uint64_t runtime, unsigned position)
{
    struct cursor words = bytes_at(module, runtime);

    cursor_take(&words, 8 * (uint64_t)position);
    return cursor_u64(&words);
}

/* Before 3.11 the number is not stored, but the functions that each version added tell. */
static unsigned find_old_version(struct python_interpreter *interpreter, struct module *module)
{
    static const struct {
        const char *symbol, *version;
        unsigned minor;
    } signs[] = {
        {"Py_NewRef", "3.10", 10},   {"PyFrame_GetBack", "3.9", 9}, {"PyConfig_Clear", "3.8", 8},
        {"PyContext_New", "3.7", 7}, {"PyOS_FSPath", "3.6", 6},     {"PyString_Type", "2.x", 0},
        {NULL, "3.5 or older", 0},
    };
    size_t i = 0;

    while (signs[i].symbol && !module_symbol_value(module, signs[i].symbol))
        i++;
    snprintf(interpreter->version, sizeof(interpreter->version), "%s", signs[i].version);
    return signs[i].minor;
}

/* Returns the minor version, or 0 for a release whose layout cannot be assumed. */
static unsigned find_version(struct python_interpreter *interpreter, struct module *module)
{
    uint64_t runtime = interpreter->target.runtime;
    struct cursor stored = bytes_at(module, module_symbol_value(module, "Py_Version"));
    uint32_t version = cursor_u32(&stored);
    unsigned minor = version >> 16 & 0xff;

    if (!version)
        return find_old_version(interpreter, module);

    const char *variant = (version >> 4 & 0xf) < RELEASE_CANDIDATE ? " (pre-release)"
                          : minor >= 13 && debug_word(module, runtime, DEBUG_FREE_THREADED)
                              ? " (free-threaded)"
                              : "";
    snprintf(interpreter->version, sizeof(interpreter->version), "%u.%u.%u%s", version >> 24, minor,
             version >> 8 & 0xff, variant);
    return version >> 24 == 3 && !variant[0] ? minor : 0;
}

static bool describe(struct python_interpreter *interpreter, struct module *module, unsigned minor)
{
    uint64_t runtime = interpreter->target.runtime;
    struct python_target *target = &interpreter->target;
    enum arch arch = module_arch(module);
    const struct python_layout *layout = python_layout_of(minor, arch == ARCH_ARM ? 4 : 8);

    if (!tid_offsets[arch][0]) {
        size_t length = strlen(interpreter->version);

        snprintf(interpreter->version + length, sizeof(interpreter->version) - length,
                 " on this architecture");
        return false;
    }
    if (!layout)
        return false;
    target->layout = *layout;
    target->code_type = module_symbol_value(module, "PyCode_Type");
    memcpy(target->tid_offsets, tid_offsets[arch], sizeof(target->tid_offsets));
    if (minor >= 13) {
        target->layout.runtime_interpreters =
            (uint16_t)debug_word(module, runtime, DEBUG_RUNTIME_INTERPRETERS);
        target->layout.interpreter_next =
            (uint16_t)debug_word(module, runtime, DEBUG_INTERPRETER_NEXT);
        target->layout.interpreter_threads =
            (uint16_t)debug_word(module, runtime, DEBUG_INTERPRETER_THREADS);
    }
    return target->runtime && target->code_type && target->layout.runtime_interpreters;
}

static bool is_in_loop(const struct python_interpreter *interpreter, uint64_t address)
{
    for (size_t i = 0; i < interpreter->loop_parts; i++)
        if (address >= interpreter->loop[i].start && address < interpreter->loop[i].end)
            return true;
    return false;
}

/*
 * A profile-guided build moves rare paths out of the function, where they have no exported symbol.
 * Conditional jumps lead to them, and to nothing else outside: a tail call has to pop the frame.
 */
static void find_cold_parts(struct python_interpreter *interpreter, struct module *module)
{
    struct code_range hot = interpreter->loop[0];
    struct cursor code = bytes_at(module, hot.start);
    struct x86_instruction instruction;

    for (uint64_t at = hot.start; at < hot.end && interpreter->loop_parts < PYTHON_MAX_LOOP_PARTS &&
                                  x86_decode(code.at, code.left, true, &instruction);) {
        cursor_take(&code, instruction.length);
        at += instruction.length;

        uint64_t target = at + (uint64_t)(int64_t)instruction.immediate;
        if ((instruction.opcode & ~0xfU) == (X86_MAP_0F | 0x80) &&
            !is_in_loop(interpreter, target) &&
            module_function_range(module, target, &interpreter->loop[interpreter->loop_parts]))
            interpreter->loop_parts++;
    }
}

static bool is_named_python(const char *name)
{
    return strncmp(name, "python", strlen("python")) == 0 ||
           strncmp(name, "libpython", strlen("libpython")) == 0;
}

/* From 3.10 on there is a section to tell by. Looking up a symbol would cost every module time. */
static bool may_hold_python(struct module *module)
{
    GElf_Shdr section;

    return module_is_file(module) &&
           (is_named_python(module_name(module)) || module_section(module, ".PyRuntime", &section));
}

bool python_interpreter_find(struct python_interpreter *interpreter, struct module *module)
{
    if (!may_hold_python(module))
        return false;

    uint64_t loop = module_symbol_value(module, "_PyEval_EvalFrameDefault");
    if (!loop)
        loop = module_symbol_value(module, "PyEval_EvalFrameEx"); /* before 3.6 */
    *interpreter =
        (struct python_interpreter){.module_index = module_index(module), .loop_parts = 1};
    if (!loop || !module_symbol_range(module, loop, &interpreter->loop[0]))
        return false;
    interpreter->target.runtime = module_symbol_value(module, "_PyRuntime");
    interpreter->is_supported = describe(interpreter, module, find_version(interpreter, module));
    if (interpreter->is_supported && module_arch(module) == ARCH_X86_64)
        find_cold_parts(interpreter, module);
    return true;
}

struct python_interpreter *python_interpreter_of(const python_interpreter_list *interpreters,
                                                 const struct frame *frame)
{
    vec_for_each(interpreter, interpreters)
        if (is_in_loop(interpreter, frame->address) && frame->module &&
            module_index(frame->module) == interpreter->module_index)
            return interpreter;
    return NULL;
}

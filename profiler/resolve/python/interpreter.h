/* Recognises CPython in a program or a library, from symbols that stripping leaves. */
#ifndef PMC_RESOLVE_PYTHON_INTERPRETER_H
#define PMC_RESOLVE_PYTHON_INTERPRETER_H

#include "profiler/resolve/python/messages.h"
#include "symbolize/unwind/stack.h"

#define PYTHON_MAX_LOOP_PARTS 8

struct python_interpreter {
    uint32_t module_index; /* see python_forget_module */
    char version[48];      /* "3.12.1", "3.13.0 (free-threaded)", "3.8" */
    bool is_supported;
    struct python_target target; /* if so; with the module's own addresses */

    /* The function that runs bytecode, and the parts of it that the compiler moved elsewhere. */
    struct code_range loop[PYTHON_MAX_LOOP_PARTS];
    size_t loop_parts;

    bool was_sampled; /* in the current recording */
};

typedef VEC(struct python_interpreter) python_interpreter_list;

/* False for a module that holds no CPython, of any version. That takes next to no time. */
bool python_interpreter_find(struct python_interpreter *interpreter, struct module *module);

/* The interpreter whose bytecode loop a native frame is a call of, or NULL. */
struct python_interpreter *python_interpreter_of(const python_interpreter_list *interpreters,
                                                 const struct frame *frame);

#endif

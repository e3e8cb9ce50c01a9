/*
 * Compiled to assembly against one CPython's headers, and never run. Each "same" line of the output
 * gives a field of our table, and what the headers say that it should be.
 */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "profiler/resolve/python/layout.c"

#define OURS                                         \
    layouts[PY_MINOR_VERSION - PYTHON_OLDEST_MINOR + \
            (sizeof(void *) == 4) * ARRAY_COUNT(layouts) / 2]
#define SAME(name, ours, theirs) __asm__("same " name " %c0 %c1" ::"i"(ours), "i"(theirs))
#define VALUE(field, theirs) SAME(#field, OURS.field, theirs)
#define FIELD(field, type, member) VALUE(field, offsetof(type, member))

void compare(void);
void compare(void)
{
    VALUE(minor, PY_MINOR_VERSION);
    VALUE(word_size, sizeof(void *));
    VALUE(string_ascii_text, sizeof(PyASCIIObject));
    VALUE(string_other_text, sizeof(PyCompactUnicodeObject));
    SAME("string_state", 4 * sizeof(void *), offsetof(PyASCIIObject, state));
    SAME("bytes", 4 * sizeof(void *), offsetof(PyBytesObject, ob_sval));
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_pthread, PyThreadState, thread_id);
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    FIELD(code_line_table, PyCodeObject, co_lnotab);
#else
    FIELD(code_line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 12
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
#endif

#if PY_MINOR_VERSION <= 10
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(code_name, PyCodeObject, co_name);
#else
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_instructions, PyCodeObject, co_code_adaptive);
#endif

#if PY_MINOR_VERSION == 11
    FIELD(frame_marker, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    FIELD(frame_marker, _PyInterpreterFrame, owner);
#endif

#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
}

/*
 * Where one version of CPython keeps what a stack walk needs. The BPF program includes this too, so
 * it uses nothing of the C library.
 */
#ifndef PMC_RESOLVE_PYTHON_LAYOUT_H
#define PMC_RESOLVE_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define PYTHON_OLDEST_MINOR 9
#define PYTHON_NEWEST_MINOR 14

/* Byte offsets, each in the struct that its name starts with. */
struct python_layout {
    uint16_t minor; /* of the version */
    uint16_t word_size;

    /* From 3.13 on these three are read from the interpreter's own _Py_DebugOffsets. */
    uint16_t runtime_interpreters, interpreter_next, interpreter_threads;

    uint16_t thread_next;
    uint16_t thread_pthread; /* what pthread_self() returned in it */
    uint16_t thread_frame;   /* the innermost frame; in 3.11 and 3.12, the innermost _PyCFrame */
    uint16_t cframe_frame, cframe_previous;

    uint16_t frame_previous, frame_code;
    uint16_t frame_instruction; /* an index before 3.11, then a pointer */
    uint16_t frame_marker;      /* is_entry in 3.11, then owner */

    uint16_t code_name; /* the qualified one, from 3.11 on */
    uint16_t code_file, code_first_line, code_line_table, code_instructions;

    uint16_t string_ascii_text, string_other_text;
};

/* NULL for a version or a word size that is not described. */
const struct python_layout *python_layout_of(unsigned minor, unsigned word_size);

#endif

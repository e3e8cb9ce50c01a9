/* The three formats in which CPython maps a function's bytecode to its lines. */
#ifndef PMC_RESOLVE_PYTHON_LINE_TABLE_H
#define PMC_RESOLVE_PYTHON_LINE_TABLE_H

#include "internal/cursor.h"

/*
 * The line of the instruction at a byte offset. One that has not started, or that belongs to no
 * line, gets the function's first line. 0 where the table ends too soon.
 */
uint32_t python_line_at(struct cursor table, unsigned minor, uint32_t first_line, int32_t offset);

#endif

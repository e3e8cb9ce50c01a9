/*
 * A fiber library makes a stack by hand, and gives its first function a return address that no call
 * left: 0, a poison value, or code that ends the fiber. A wrong rule also leads to such words.
 */
#ifndef PMC_UNWIND_STACK_BASE_H
#define PMC_UNWIND_STACK_BASE_H

#include "symbolize/unwind/walk.h"

/* For a walk that ended at walk->dead_end: whether that is the base of a fiber's stack. */
bool walk_is_at_stack_base(struct walk *walk);

#endif

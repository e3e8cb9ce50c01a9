/*
 * Rules for Go code, from its function table. Unlike .debug_frame, that marks the functions that
 * start a stack or switch to another.
 */
#ifndef PMC_UNWIND_RULES_GO_H
#define PMC_UNWIND_RULES_GO_H

#include "symbolize/elf/go_table.h"
#include "symbolize/unwind/architecture.h"

/* Fills in a zeroed rule. False for code that the table does not list. */
bool go_find_rule(const struct go_table *table, const struct site *site, struct rule *rule);

/* A site in the function that defines a closure. False if it is none, or that is not found. */
bool go_closure_parent(const struct site *closure, struct site *parent);

#endif

/* Decides which function an address belongs to, from the best source that a binary has. */
#ifndef PMC_SYMBOLIZE_BINARY_NAMES_H
#define PMC_SYMBOLIZE_BINARY_NAMES_H

#include "symbolize/binary.h"

/* Each gives the range that holds `address`, or NULL. Ask for a symbol before any other. */
const struct span *binary_symbol_at(struct binary *binary, uint64_t address);
const struct span *binary_stub_at(struct binary *binary, uint64_t address);
const struct span *binary_label_at(struct binary *binary, uint64_t address);
const struct span *binary_unwind_range_at(struct binary *binary, uint64_t address);

/* Demangled, or NULL. */
const char *binary_function_name(struct binary *binary, uint64_t address);

#endif

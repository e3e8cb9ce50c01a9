/* Rules from a module's files: Go's table, then CFI, then the machine code itself. */
#ifndef PMC_UNWIND_RULES_FILE_RULES_H
#define PMC_UNWIND_RULES_FILE_RULES_H

#include "symbolize/unwind/rule_source.h"

extern const struct rule_source file_rules;

#endif

/* Gets from a module's file what the ARM unwinders read. The spans live as long as the module. */
#ifndef PMC_UNWIND_RULES_ARM_FILE_H
#define PMC_UNWIND_RULES_ARM_FILE_H

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/arm/analysis.h"

/* The loaded segment that holds `address`; empty if there is none, or no file. */
struct arm_span arm_segment_at(struct module *module, uint64_t address);

/* False where the site's code is not at hand. */
bool arm_question_about(const struct site *site, struct arm_question *question);

/* Where the function that holds `address`, a sampled pc or a caller's, seems to begin. */
uint64_t arm_function_holding(struct module *module, uint64_t address);

/* Empty if the module has none. */
struct arm_ehabi arm_tables_of(struct module *module);

#endif

/* Why a module lacks names or cuts stacks, and what would help with that very module. */
#ifndef PMC_ANALYSIS_MODULE_ADVICE_H
#define PMC_ANALYSIS_MODULE_ADVICE_H

#include "internal/buffer.h"
#include "profiler/model/catalog.h"

/* For a module with much unnamed code. Adds nothing where a notice says why. 0 or -ENOMEM. */
int advise_on_unnamed_code(const struct catalog *catalog, const struct module_info *module,
                           struct notices *notices);

/* Each of these appends to a sentence about the stacks that end in the module. */
void advise_on_missing_rules(const struct catalog *catalog, const struct module_info *module,
                             struct buffer *text);
void advise_on_missing_file(const struct catalog *catalog, const struct module_info *module,
                            struct buffer *text);
void advise_on_broken_chain(const struct module_info *module, struct buffer *text);
void advise_on_short_copy(const struct catalog *catalog, const struct module_info *module,
                          enum stack_end end, struct buffer *text);

#endif

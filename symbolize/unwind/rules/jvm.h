/* Rules for the code of a HotSpot JVM, by the kind of blob that holds it. */
#ifndef PMC_UNWIND_RULES_JVM_H
#define PMC_UNWIND_RULES_JVM_H

#include "symbolize/unwind/rules/candidates.h"

void offer_jvm_code(struct candidates *candidates, const struct site *site);

#endif

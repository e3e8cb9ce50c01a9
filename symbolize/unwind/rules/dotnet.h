/* Rules for .NET's on-stack replacement, whose frames do not chain like its others. */
#ifndef PMC_UNWIND_RULES_DOTNET_H
#define PMC_UNWIND_RULES_DOTNET_H

#include "symbolize/unwind/rules/candidates.h"

/* False, offering nothing, for any other code. */
bool offer_dotnet_replacement(struct candidates *candidates, const struct site *site,
                              struct jit_place place);

#endif

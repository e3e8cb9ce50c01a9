/* What x86 code says about who calls whom. These are hooks of struct architecture. */
#ifndef PMC_UNWIND_RULES_X86_CALLS_H
#define PMC_UNWIND_RULES_X86_CALLS_H

#include "symbolize/unwind/architecture.h"

bool x86_follows_call(const struct site *site);
bool x86_calls_pointer_after(const struct site *site, uint64_t callee);
enum call_verdict x86_check_call(const struct site *caller, const struct site *callee);
bool x86_has_several_callers(const struct site *site);
bool x86_summarize(const struct site *site, struct instruction_summary *summary);
uint64_t x86_function_start(const struct site *site);
bool x86_call_target(const struct site *caller, struct site *target);
uint64_t x86_find_call(const struct site *within, uint32_t reach, const struct site *callee);

#endif

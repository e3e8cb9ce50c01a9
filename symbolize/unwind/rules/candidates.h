/* Collects the guesses about one site in generated code. */
#ifndef PMC_UNWIND_RULES_CANDIDATES_H
#define PMC_UNWIND_RULES_CANDIDATES_H

#include "symbolize/unwind/architecture.h"

#define WORD 8
#define PUSH_RBP 0x55

/* How many bytes a trace may read on either side of its site. */
#define TRACE_REACH_NEAR 2048
#define TRACE_REACH_FAR 8192

/* The rules for one site, best first. Attempt n gets the nth. */
struct candidates {
    struct rule rules[RULE_MAX_ATTEMPTS];
    size_t count;
};

void offer_rule(struct candidates *candidates, struct rule rule);

/* The attempts that the architecture makes for code that it cannot read. */
void offer_frame_pointer(struct candidates *candidates, const struct site *site, unsigned flags);

/*
 * x86-64 code may have no frame yet, none any more, or one without a frame pointer. The register is
 * then its caller's, and following it would skip that caller. The way to its return tells. `start`
 * and `end` are the code's bounds, or 0.
 */
bool trace_to_return(const struct site *site, uint64_t start, uint64_t end, size_t reach,
                     struct rule *rule);

/* The same, nearby, if the caller's frame lies at a fixed distance from sp. */
bool trace_from_sp(const struct site *site, uint64_t start, uint64_t end, struct rule *rule);

/* A frame of this size, with the return address at its top and below that the caller's rbp. */
struct rule fixed_frame_rule(const struct architecture *architecture, int32_t size);

#endif

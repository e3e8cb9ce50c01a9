#include "symbolize/unwind/rules/jvm.h"

/* An inlined String.indexOf may copy its text below the frame, and then pushes the old sp. */
static struct rule frame_above_saved_sp(const struct architecture *architecture, int32_t size)
{
    struct rule rule = fixed_frame_rule(architecture, 0);

    rule.cfa.kind = LOCATION_MEMORY;
    rule_restore(&rule, architecture->sp, LOCATION_VALUE, REGISTER_CFA, size);
    rule_saved_at(&rule, architecture->pc, size - WORD);
    rule_saved_at(&rule, architecture->fp, size - 2 * WORD);
    return rule;
}

static void offer_compiled_method(struct candidates *candidates, const struct site *site,
                                  const struct code_blob *blob)
{
    const struct architecture *architecture = site->architecture;
    int32_t size = (int32_t)blob->frame_bytes;
    struct rule whole = fixed_frame_rule(architecture, size);
    struct rule traced;

    whole.flags = blob->keeps_frame_pointer ? RULE_KEEPS_FRAME_POINTER : 0;
    /* A trace that crossed a call which never returns can give any size. */
    if (!site->is_caller && trace_from_sp(site, blob->start, blob->end, &traced) &&
        (traced.cfa.offset <= 2 * WORD || traced.cfa.offset == size)) {
        traced.flags |= traced.cfa.offset > 2 * WORD ? whole.flags : 0;
        offer_rule(candidates, traced);
        return;
    }
    offer_rule(candidates, whole);
    if (site->is_caller)
        return;
    /*
     * Frames are aligned to 16 bytes, so that rule finds no return address before the prologue, or
     * while an inlined string operation, such as compareTo, has pushed a word.
     */
    offer_rule(candidates, fixed_frame_rule(architecture, WORD));
    offer_rule(candidates, fixed_frame_rule(architecture, size + WORD));
    offer_rule(candidates, frame_above_saved_sp(architecture, size));
}

/* The top of such a frame may hold a stale return address, so it is not taken for a frameless one.
 */
static bool offer_only_frame_pointer(struct candidates *candidates, const struct site *site,
                                     unsigned doubt)
{
    size_t first = candidates->count;

    offer_frame_pointer(candidates, site, doubt);
    if (candidates->count == first || site->architecture->id != ARCH_X86_64)
        return false;
    candidates->count = first + 1;
    candidates->rules[first].flags &= ~RULE_MAY_BE_FRAMELESS;
    return true;
}

void offer_jvm_code(struct candidates *candidates, const struct site *site)
{
    struct jit *jit = module_jit(site->module);
    struct code_blob blob = jit_jvm_blob(jit, site->address);
    /* A call returns with the frame pointer as it was, but a method's entry has not set it yet. */
    unsigned doubt = site->is_caller ? 0 : RULE_MAY_SKIP_FRAMES;
    struct rule traced;

    switch (blob.kind) {
    case BLOB_FIXED_FRAME:
        offer_compiled_method(candidates, site, &blob);
        break;
    case BLOB_FRAMELESS:
        if (!site->is_caller)
            offer_rule(candidates, fixed_frame_rule(site->architecture, WORD));
        break;
    case BLOB_INTERPRETER:
        /* It extends its caller's frame, and keeps the caller's own stack pointer below rbp. */
        if (offer_only_frame_pointer(candidates, site, doubt))
            rule_saved_at(&candidates->rules[candidates->count - 1], site->architecture->sp,
                          -3 * WORD);
        break;
    case BLOB_OTHER:
        /* Stubs for mathematics and hashes are long, and may use rbp for something else. */
        if (!site->is_caller &&
            trace_to_return(site, blob.start, blob.end, TRACE_REACH_FAR, &traced))
            offer_rule(candidates, traced);
        offer_only_frame_pointer(candidates, site, doubt);
        break;
    default:
        if (jit_frame_pointers(jit) != FRAME_POINTERS_OMITTED)
            offer_frame_pointer(
                candidates, site,
                jit_frame_pointers(jit) == FRAME_POINTERS_KEPT ? 0 : RULE_MAY_SKIP_FRAMES);
    }
}

#include "symbolize/unwind/rules/jvm.h"

static void offer_compiled_method(struct candidates *candidates, const struct site *site,
                                  const struct code_blob *blob)
{
    struct rule whole = fixed_frame_rule(site->architecture, (int32_t)blob->frame_bytes);
    struct rule traced;

    whole.flags = blob->keeps_frame_pointer ? RULE_KEEPS_FRAME_POINTER : 0;
    /* A trace that crossed a call which never returns can give any size. */
    if (!site->is_caller && trace_from_sp(site, blob->start, blob->end, &traced) &&
        (traced.cfa.offset <= 2 * WORD || traced.cfa.offset == whole.cfa.offset)) {
        traced.flags |= traced.cfa.offset > 2 * WORD ? whole.flags : 0;
        offer_rule(candidates, traced);
        return;
    }
    offer_rule(candidates, whole);
    /* Frames are aligned to 16 bytes, so before its prologue the first rule finds no return
     * address. */
    if (!site->is_caller)
        offer_rule(candidates, fixed_frame_rule(site->architecture, WORD));
}

void offer_jvm_code(struct candidates *candidates, const struct site *site)
{
    struct jit *jit = module_jit(site->module);
    struct code_blob blob = jit_jvm_blob(jit, site->address);
    /* A call returns with the frame pointer as it was, but a method's entry has not set it yet. */
    unsigned doubt = site->is_caller ? 0 : RULE_MAY_SKIP_FRAMES;
    size_t first = candidates->count;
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
        offer_frame_pointer(candidates, site, doubt);
        /* It extends its caller's frame, and keeps the caller's own stack pointer below rbp. */
        if (candidates->count > first && site->architecture->id == ARCH_X86_64) {
            candidates->count = first + 1;
            candidates->rules[first].flags &= ~RULE_MAY_BE_FRAMELESS;
            rule_saved_at(&candidates->rules[first], site->architecture->sp, -3 * WORD);
        }
        break;
    case BLOB_OTHER:
        if (!site->is_caller && trace_from_sp(site, blob.start, blob.end, &traced))
            offer_rule(candidates, traced);
        offer_frame_pointer(candidates, site, doubt);
        break;
    default:
        if (jit_frame_pointers(jit) != FRAME_POINTERS_OMITTED)
            offer_frame_pointer(
                candidates, site,
                jit_frame_pointers(jit) == FRAME_POINTERS_KEPT ? 0 : RULE_MAY_SKIP_FRAMES);
    }
}

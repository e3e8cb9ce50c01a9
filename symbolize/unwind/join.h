/*
 * Completes a stack that is deeper than its copy, for a thread that is still running.
 *
 * Nothing in a sample shows who called its outermost frame: another caller may have led to the very
 * same frames since the last sample. So the outer frames are taken only if a reading of the live
 * stack, made just before or just after the sample, holds their return addresses.
 */
#ifndef PMC_UNWIND_JOIN_H
#define PMC_UNWIND_JOIN_H

#include "symbolize/unwind/history.h"

/*
 * `copied` is the walk as it was when the copy ran out, and `walk` may have gone on by the chain.
 * True if `walk` is now whole. Otherwise the caller must go back to `copied`.
 */
bool join_to_readings(struct walk *walk, const struct walk *copied,
                      const struct stack_history *history, struct join_evidence *evidence);

#endif

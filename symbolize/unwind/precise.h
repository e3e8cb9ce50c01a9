/*
 * A precise sample (`:p`) is not of one instant. The PMU notes the address of an instruction, and
 * the interrupt comes some dozens or hundreds of instructions later.
 *
 *            registers                     stack copy and chain
 *   PEBS     from after that instruction   from the interrupt
 *   IBS      from the interrupt            from the interrupt
 *
 * Nothing in a sample says which it is, so each reading of it is tried, and vetted.
 */
#ifndef PMC_UNWIND_PRECISE_H
#define PMC_UNWIND_PRECISE_H

#include "symbolize/unwind/walk.h"

/* As walk_copy. If no reading passes, the walk has only the sampled frame. */
enum stack_end walk_precise_copy(struct walk *walk);

/* As walk_chain. */
enum stack_end walk_precise_chain(struct walk *walk);

#endif

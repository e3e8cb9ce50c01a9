/*
 * Finds loops that leave sp changed each time round, as assembly does that keeps a growing array on
 * its stack. From such a loop on, the code alone cannot tell how far sp is from the caller's frame.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_LOOPS_H
#define PMC_SYMBOLIZE_UNWIND_ARM_LOOPS_H

#include "symbolize/unwind/arm/frame.h"

/*
 * Whether the code from `head` runs straight on to the branch at `branch`, which leads back to it,
 * and moves sp on the way. A loop with a call or another unconditional jump in it is not examined.
 */
bool arm_loop_moves_sp(const struct arm_span *code, uint32_t head, uint32_t branch);

#endif

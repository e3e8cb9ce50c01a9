#ifndef PMC_TESTS_ARM_FRAMES_H
#define PMC_TESTS_ARM_FRAMES_H

#include <stdio.h>

#include "symbolize/unwind/arm/analysis.h"
#include "tests/unit/unit.h"

/*
 * As in "sp+8 r4@-8 r5? r7=r12 pc@-4": the CFA, then the registers that are saved, lost or moved,
 * then the return address, or "lr" while it is there. Valid until the next call.
 */
static inline const char *arm_frame_text(const struct arm_frame *frame)
{
    static char text[256];
    char *end = text;

    end += sprintf(end, "%s", frame->is_indirect ? "[" : "");
    end += frame->cfa_register == ARM_SP ? sprintf(end, "sp")
                                         : sprintf(end, "r%d", frame->cfa_register);
    if (frame->is_indirect)
        end += sprintf(end, "%+d]", frame->cfa_slot);
    end += sprintf(end, "%+d", frame->cfa_offset);
    for (int number = 0; number < ARM_PC; number++) {
        struct arm_place place = frame->caller[number];

        if (place.kind == ARM_ON_STACK)
            end += sprintf(end, " r%d@%d", number, place.where);
        else if (place.kind == ARM_IN_REGISTER && place.where != number)
            end += sprintf(end, " r%d=r%d", number, place.where);
        else if (place.kind == ARM_LOST && (ARM_BIT(number) & ARM_CALLEE_SAVED))
            end += sprintf(end, " r%d?", number);
    }
    if (frame->caller[ARM_PC].kind == ARM_ON_STACK)
        sprintf(end, " pc@%d", frame->caller[ARM_PC].where);
    else
        sprintf(end, frame->caller[ARM_PC].where == ARM_LR ? " lr" : " pc?");
    return text;
}

/* About code with no symbol. Valid until the next call. */
static inline const struct arm_question *arm_ask(struct arm_span code, struct arm_site site)
{
    static struct arm_search search;
    static struct arm_question question;

    memset(&search, 0, sizeof(search));
    question = arm_question(&search, code, site, (struct arm_entry){0});
    return &question;
}

#endif

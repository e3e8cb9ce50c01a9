/*
 * Puts Python frames into a native stack: each run of them goes below the native call that ran it.
 *
 * A sample may be held back until its outer native frames are known. So its Python frames first
 * ride along with it in one block, just inside its user frames, and are spread out when it is
 * emitted. They pose as frames of the unknown module, with addresses that no real frame there has.
 */
#ifndef PMC_RESOLVE_PYTHON_MERGE_H
#define PMC_RESOLVE_PYTHON_MERGE_H

#include "profiler/resolve/python/interpreter.h"
#include "profiler/resolve/python/readings.h"

/* Zero it and set the first two fields, which it borrows. */
struct python_merger {
    const python_interpreter_list *interpreters;
    struct module *unknown;
    VEC(struct frame) result; /* of either step, innermost first */
    size_t block_size;        /* of the stack that was spread last */
};

enum python_merge_status {
    PYTHON_MERGED,
    PYTHON_MISMATCH, /* the two stacks do not fit each other */
    PYTHON_NO_BLOCK,
};

/* Makes the block for a sample. Returns PYTHON_MERGED, PYTHON_MISMATCH or -ENOMEM. */
int python_merge_pack(struct python_merger *merger, const struct python_reading *reading,
                      const struct unwind_result *walk);

/*
 * Makes the final stack of `frames`, with only the native ones after a mismatch. It may change why
 * the stack ends. Returns an enum python_merge_status, or -ENOMEM.
 */
int python_merge_spread(struct python_merger *merger, const struct frame *frames, size_t count,
                        enum stack_end *end);

/* Whether a frame of a final stack is Python's. If so, gives the id of its code, and its line. */
bool python_merge_decode(const struct python_merger *merger, const struct frame *frame,
                         uint32_t *code, uint32_t *line);

#endif

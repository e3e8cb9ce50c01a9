/*
 * Adds the frames of CPython to samples. They are exact or absent: a reader takes them at the very
 * instant of the sample, and a sample whose Python and native stacks do not fit each other keeps
 * its native frames, and is counted.
 */
#ifndef PMC_RESOLVE_PYTHON_PYTHON_H
#define PMC_RESOLVE_PYTHON_PYTHON_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"
#include "profiler/resolve/python/reader.h"
#include "symbolize/unwind/stack.h"

struct python;

/*
 * Borrows the readers, and the module that stands for unknown addresses. Without a reader it only
 * tells the user of the Pythons that it sees. NULL when memory runs out.
 */
struct python *python_new(struct python_readers readers, struct module *unknown);
void python_free(struct python *python);

/* Each of the rest does nothing when `python` is NULL. Those with a result give 0 or -ENOMEM. */

int python_note_mapping(struct python *python, int32_t pid, const struct mapping *mapping);
void python_note_fork(struct python *python, int32_t pid, const struct address_space *space);

/* At a process's exec or exit. */
void python_forget(struct python *python, int32_t pid);

/* Before a module is freed, since its index will go to another. */
void python_forget_module(struct python *python, const struct module *module);

struct frame_run {
    const struct frame *frames; /* innermost first; valid until the next call */
    size_t count;
};

/*
 * Gives the block of frames to put just inside the sample's user frames, which is mostly empty.
 * `space` is NULL for a thread that has exited.
 */
int python_read_sample(struct python *python, const struct record *record,
                       const struct address_space *space, const struct unwind_result *walk,
                       struct frame_run *block);

/*
 * Replaces a stack that has such a block by the final one. `inner_count`, unless it is NULL, marks
 * a place among the native frames, and is moved to the same place in the final stack.
 */
int python_finish_stack(struct python *python, struct sample *sample, struct frame_run *stack,
                        size_t *inner_count);

/* Whether a frame of a final stack is Python's. If so, gives its location, or NO_ID for -ENOMEM. */
bool python_locate(struct python *python, struct catalog *catalog, const struct frame *frame,
                   uint32_t *location);

/* Adds the notices of a recording, and gets ready for the next one. */
int python_end_recording(struct python *python, struct notices *notices);

#endif

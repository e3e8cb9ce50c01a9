/* Turns one kernel sample into a stack in the catalog: user frames, with the kernel's on top. */
#ifndef PMC_RECORD_STACK_BUILDER_H
#define PMC_RECORD_STACK_BUILDER_H

#include "profiler/record/namer.h"
#include "profiler/record/tasks.h"
#include "ringbuf/record.h"

struct built_frame {
    struct frame frame;
    uint32_t node;
};

/* Zero it and set the first five fields, which it borrows. */
struct stack_builder {
    struct catalog *catalog;
    struct module_set *modules;
    struct namer *namer;
    struct unwinder *unwinder;
    enum arch kernel_arch;

    VEC(struct frame) frames;         /* of the stack being built, innermost first */
    VEC(struct built_frame) previous; /* the last one built, outermost first */
    uint32_t previous_epoch;
};

/* Sets the sample's stack, end and methods. Returns 0 or -ENOMEM. */
int stack_builder_build(struct stack_builder *builder, const struct record *record,
                        struct task *task, struct sample *sample);

void stack_builder_free(struct stack_builder *builder);

#endif

/* Turns one kernel sample into a stack in the catalog: user frames, with the kernel's on top. */
#ifndef PMC_RESOLVE_STACK_BUILDER_H
#define PMC_RESOLVE_STACK_BUILDER_H

#include "profiler/resolve/namer.h"
#include "profiler/resolve/tasks.h"
#include "ringbuf/record.h"

struct built_frame {
    struct frame frame;
    uint32_t node;
};

/* Zero it and set the first six fields, which it borrows. */
struct stack_builder {
    struct catalog *catalog;
    struct module_set *modules;
    struct namer *namer;
    struct unwinder *unwinder;
    struct uncopied_pool *uncopied; /* NULL unless the targets are live */
    enum arch kernel_arch;

    VEC(struct frame) frames;         /* of the stack being built, innermost first */
    struct unwind_result walk;        /* its user part, whose callers end `frames` */
    VEC(struct built_frame) previous; /* the last one built, outermost first */
    uint32_t previous_epoch;
};

/* Fills `frames`, and sets the sample's end and methods. Returns 0 or -ENOMEM. */
int stack_builder_collect(struct stack_builder *builder, const struct record *record,
                          struct task *task, struct sample *sample);

/* The catalog's node for these frames, innermost first. NO_ID when memory runs out. */
uint32_t stack_builder_intern(struct stack_builder *builder, const struct frame *frames,
                              size_t count);

void stack_builder_free(struct stack_builder *builder);

#endif

/* Turns one kernel sample into a stack in the catalog: user frames, with the kernel's on top. */
#ifndef PMC_RESOLVE_STACK_BUILDER_H
#define PMC_RESOLVE_STACK_BUILDER_H

#include "profiler/resolve/namer.h"
#include "profiler/resolve/pending_joins.h"
#include "profiler/resolve/processes.h"
#include "profiler/resolve/python/python.h"
#include "profiler/resolve/stack_cache.h"
#include "ringbuf/record.h"

/* It borrows all that it points to. */
struct stack_builder {
    struct module_set *modules;
    struct unwinder *unwinder;
    struct process_table *live; /* NULL unless the targets are running */
    enum arch kernel_arch;
    struct python *python; /* or NULL */

    /* Of the current recording. */
    struct catalog *catalog;
    struct namer *namer;
    struct sink *sink;

    VEC(struct frame) frames;  /* of the stack being built, innermost first */
    struct unwind_result walk; /* its user part, whose callers end `frames` */
    struct stack_cache cache;
    bool has_wanted_chain; /* in any recording */
    struct pending_joins pending;
    enum stack_end end_without_join; /* of the stack being built */
    uint8_t end, methods; /* of the same, for the other events of a sample that read a group */
};

void stack_builder_init(struct stack_builder *builder, struct module_set *modules,
                        struct unwinder *unwinder, struct process_table *live,
                        enum arch kernel_arch);

/* Call it before the first sample of each recording. */
void stack_builder_begin(struct stack_builder *builder, struct catalog *catalog,
                         struct namer *namer, struct sink *sink);

/* Fills `frames`, and sets the sample's end and methods. Returns 0 or -ENOMEM. */
int stack_builder_collect(struct stack_builder *builder, const struct record *record,
                          struct sampled_thread *thread, struct sample *sample);

/* Gives the sample the stack of these frames, innermost first, and passes it to the sink. */
int stack_builder_emit(struct stack_builder *builder, struct sample *sample,
                       const struct frame *frames, size_t count, struct error *error);

/* The same for the stack just collected. If it rests on readings, it goes to `pending` first. */
int stack_builder_emit_collected(struct stack_builder *builder, struct sample *sample,
                                 struct error *error);

void stack_builder_free(struct stack_builder *builder);

#endif

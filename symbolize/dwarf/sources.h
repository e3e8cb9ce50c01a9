/* Lines and inlined calls, for all of a module's addresses at once. */
#ifndef PMC_SYMBOLIZE_DWARF_SOURCES_H
#define PMC_SYMBOLIZE_DWARF_SOURCES_H

#include "symbolize/module.h"

struct source_line {
    const char *function; /* "" when unknown */
    const char *file;     /* "" when unknown */
    uint32_t line;
};

/* An implementation embeds this as its first member. */
struct source_receiver {
    /*
     * The frames of the address at `index`: the innermost inlined call first, the function that
     * holds the code last. The strings last for the call. Returns 0 or -ENOMEM.
     */
    int (*receive)(struct source_receiver *self, size_t index, const struct source_line *frames,
                   size_t count);
};

/*
 * Calls the receiver for each of the ascending addresses that the debug information covers, and
 * then releases that information. What is wrong with it goes to the module's notices.
 * Returns 0, -ENOMEM, or -ECANCELED when stopped through `progress`.
 */
int module_find_sources(struct module *module, const uint64_t *addresses, size_t count,
                        struct source_receiver *receiver, struct progress *progress);

#endif

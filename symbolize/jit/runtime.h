/* The language runtimes that can be asked to describe their code. */
#ifndef PMC_SYMBOLIZE_JIT_RUNTIME_H
#define PMC_SYMBOLIZE_JIT_RUNTIME_H

#include "symbolize/elf/image.h"

enum runtime {
    RUNTIME_NONE,
    RUNTIME_NODE,
    RUNTIME_JVM,
    RUNTIME_DOTNET,
};

/* The runtime that a file holds. `program` is its image if it is a process's program, or NULL. */
enum runtime runtime_in_file(const char *name, const struct image *program);

const char *runtime_name(enum runtime runtime);

/* How to start the runtime by hand so that it writes a perf map. */
const char *runtime_invocation(enum runtime runtime);

#endif

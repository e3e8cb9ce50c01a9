/* The language runtimes that can be asked to describe their code. */
#ifndef PMC_SYMBOLIZE_JIT_RUNTIME_H
#define PMC_SYMBOLIZE_JIT_RUNTIME_H

#include "symbolize/locate/search.h"

enum runtime {
    RUNTIME_NONE,
    RUNTIME_NODE,
    RUNTIME_JVM,
    RUNTIME_DOTNET,
};

/* The runtime that a file holds. `program` is its image if it is a process's program, or NULL. */
enum runtime runtime_in_file(const char *name, const struct image *program);

/* Sets the log's problem. `refusal` is why a JVM that was asked wrote none, or NULL. */
void runtime_explain_missing_map(enum runtime runtime, int32_t pid, const char *refusal,
                                 const struct module_search *search, struct module_log *log);

#endif

/* What `record --jit` does before it starts, and the advice for a recording without it. */
#ifndef PMC_CLI_JIT_OPTION_H
#define PMC_CLI_JIT_OPTION_H

#include <stdbool.h>

/* Adds to our environment, which a launched command inherits. False when memory runs out. */
bool jit_option_set_environment(void);

/* `argv` starts at the word "record". The caller frees the line. NULL when memory runs out. */
char *jit_option_suggest(int argc, char *const *argv);

#endif

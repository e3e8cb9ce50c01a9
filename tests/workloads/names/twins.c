/* Three functions with the same code, each through an inlined call of its own. Only one runs. */
#include "../workload.h"

/* GCC folds only static functions, and gold keeps the symbols only of global ones. */
#ifndef LINKAGE
#define LINKAGE static
#endif

#define TWIN(name)                                                 \
    ALWAYS_INLINE void in_##name(long milliseconds)                \
    {                                                              \
        burn_ms(milliseconds);                                     \
    }                                                              \
    __attribute__((noinline)) LINKAGE void name(long milliseconds) \
    {                                                              \
        in_##name(milliseconds);                                   \
    }

TWIN(the_first)
TWIN(idle)
TWIN(the_one_that_runs)

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 8)
        the_first(argc);
    if (argc > 9)
        idle(argc);
    the_one_that_runs(99 + argc);
    return 0;
}

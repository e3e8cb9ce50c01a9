/*
 * usage: inlined [MILLISECONDS]. All time is in main > OUTER > middle > inner, the last two
 * inlined. Tests find lines by their markers. -DOUTER=name makes another build of the same size.
 */
#include <stdlib.h>

#include "../workload.h"

#ifndef OUTER
#define OUTER outer
#endif
#ifndef SEED
#define SEED 1
#endif

/* With --gc-sections its debug information stays behind at address 0, over the live code. */
void discarded(void);
void discarded(void)
{
    __asm__ volatile(".fill 32768, 1, 0");
}

ALWAYS_INLINE void inner(void)
{
    uint32_t value = SEED;

    /* clang-format off */
    for (int i = 0; i < 200000; i++) { value *= 69069U; __asm__ volatile("" : "+r"(value)); } /* hot */
    /* clang-format on */
}

ALWAYS_INLINE void middle(void)
{
    inner(); /* calls inner */
}

KEEP static void OUTER(long milliseconds)
{
    REPEAT_FOR(milliseconds)
        middle(); /* calls middle */
}

int main(int argc, char **argv)
{
    OUTER(argc > 1 ? strtol(argv[1], NULL, 10) : 100); /* calls outer */
    return 0;
}

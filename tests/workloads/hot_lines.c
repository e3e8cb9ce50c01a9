/* usage: hot_lines [MILLISECONDS]. In `work`, the lines marked 60%, 30% and 10% take that share. */
#include <stdlib.h>

#include "workload.h"

/* A macro, so that all of its code belongs to the line that uses it. */
#define BURN(milliseconds)                                              \
    for (int64_t end = cpu_us() + (milliseconds)*1000; cpu_us() < end;) \
        for (uint32_t i = 0, value = 1; i < 400000; i++) {              \
            value = value * 1664525U + 1013904223U;                     \
            __asm__ volatile("" : "+r"(value));                         \
        }

/* As in burn_ms, a gap in which a host paused the machine is not counted. */
KEEP static int64_t cpu_us(void)
{
    static int64_t before, counted;
    int64_t now = thread_cpu_us();

    counted += now - before < 2000 ? now - before : 2000;
    before = now;
    return counted;
}

ALWAYS_INLINE void folded_in(long milliseconds)
{
    BURN(milliseconds); /* inlined */
}

KEEP static void work(long tenth)
{
    BURN(6 * tenth);      /* 60% */
    folded_in(3 * tenth); /* 30% */
    BURN(tenth);          /* 10% */
}

int main(int argc, char **argv)
{
    work((argc > 1 ? strtol(argv[1], NULL, 10) : 400) / 10); /* the call */
    NO_TAIL_CALL();
    return 0;
}

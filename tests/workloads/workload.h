/* Building blocks for programs whose CPU split and call tree are known. */
#ifndef PMC_TESTS_WORKLOAD_H
#define PMC_TESTS_WORKLOAD_H

#include <stdint.h>
#include <time.h>

/* A function that keeps its own frame and name at any optimisation level. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline int64_t thread_cpu_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

ALWAYS_INLINE void spin(long rounds)
{
    uint32_t value = 1;

    for (long i = 0; i < rounds; i++) {
        value = value * 1664525U + 1013904223U;
        __asm__ volatile("" : "+r"(value));
    }
}

/*
 * Burns CPU time, not wall time, inside its caller, so the split holds on a busy machine. When a
 * host pauses a virtual CPU, that clock runs on although nothing does: such a gap is not counted.
 */
ALWAYS_INLINE void burn_ms(long milliseconds)
{
    const int64_t longest_round_us = 2000;
    int64_t left = (int64_t)milliseconds * 1000;
    int64_t before = thread_cpu_us();

    do {
        spin(100000);

        int64_t now = thread_cpu_us();
        left -= now - before < longest_round_us ? now - before : longest_round_us;
        before = now;
    } while (left > 0);
}

#endif

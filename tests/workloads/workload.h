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

struct cpu_budget {
    int64_t left_us, checked_at_us;
};

/* When a host pauses a virtual CPU, its clock runs on though nothing does: that is not counted. */
ALWAYS_INLINE int has_time_left(struct cpu_budget *budget)
{
    const int64_t longest_round_us = 2000;
    int64_t round = thread_cpu_us() - budget->checked_at_us;

    budget->checked_at_us += round;
    budget->left_us -= round < longest_round_us ? round : longest_round_us;
    return budget->left_us > 0;
}

/* Counts CPU time, not wall time, so that splits hold on a busy machine. Keep each round short. */
#define REPEAT_FOR(milliseconds)                                                     \
    for (struct cpu_budget budget = {(int64_t)(milliseconds)*1000, thread_cpu_us()}; \
         has_time_left(&budget);)

/* Burns CPU time inside its caller. */
ALWAYS_INLINE void burn_ms(long milliseconds)
{
    struct cpu_budget budget = {(int64_t)milliseconds * 1000, thread_cpu_us()};

    do
        spin(100000);
    while (has_time_left(&budget));
}

#endif

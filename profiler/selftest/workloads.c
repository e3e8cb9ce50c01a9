#include "profiler/selftest/workloads.h"

#include "internal/clock.h"

#define SPLIT_REPEATS 5
#define CALIBRATION_ROUNDS 1000000
#define CALIBRATION_TRIES 5

#define NOT_INLINED __attribute__((noinline))
#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))

#if defined(__arm__)
#define COUNT_DOWN "1: subs %0, %0, #1\n bne 1b"
#elif defined(__aarch64__)
#define COUNT_DOWN "1: subs %w0, %w0, #1\n bne 1b"
#elif defined(__x86_64__) || defined(__i386__)
#define COUNT_DOWN "1: dec %0\n jnz 1b"
#endif

bool workload_loop_is_exact(void)
{
#ifdef COUNT_DOWN
    return true;
#else
    return false;
#endif
}

/* One copy of the loop serves every caller, since its speed can depend on its alignment. */
NOT_INLINED static uintptr_t count_down(uint32_t rounds)
{
#ifdef COUNT_DOWN
    if (rounds)
        __asm__ volatile(COUNT_DOWN : "+r"(rounds) : : "cc");
#else
    for (; rounds; rounds--)
        __asm__ volatile("");
#endif
    return RETURN_ADDRESS;
}

void workload_loop(uint32_t rounds)
{
    count_down(rounds);
}

uint32_t workload_rounds_for(uint64_t nanoseconds)
{
    uint64_t fastest = UINT64_MAX;

    for (int i = 0; i < CALIBRATION_TRIES; i++) {
        uint64_t start = thread_cpu_ns();

        count_down(CALIBRATION_ROUNDS);

        uint64_t time = thread_cpu_ns() - start;
        fastest = time < fastest ? time : fastest;
    }

    uint64_t rounds = nanoseconds * CALIBRATION_ROUNDS / (fastest + 1);
    return rounds < UINT32_MAX ? (uint32_t)rounds : UINT32_MAX;
}

NOT_INLINED static void heavy_branch(uint32_t rounds, struct split_branches *branches)
{
    branches->heavy = (struct split_branch){{count_down(rounds), RETURN_ADDRESS}};
}

NOT_INLINED static void light_branch(uint32_t rounds, struct split_branches *branches)
{
    branches->light = (struct split_branch){{count_down(rounds), RETURN_ADDRESS}};
}

NOT_INLINED void workload_split(uint32_t rounds, struct split_branches *branches)
{
    uint32_t quarter = rounds / SPLIT_REPEATS / 4;

    /* Volatile, so that the loop is not unrolled into several call sites. */
    for (volatile int i = 0; i < SPLIT_REPEATS; i++) {
        heavy_branch(3 * quarter, branches);
        light_branch(quarter, branches);
    }
}

static uint32_t next_random(uint32_t state)
{
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ state << 5;
}

void workload_read(const volatile char *memory, size_t size, uint32_t reads)
{
    uint32_t state = 1;

    for (; reads; reads--) {
        state = next_random(state);
        (void)memory[(size_t)state * CACHE_LINE & (size - 1)];
    }
}

void workload_branch(uint32_t branches, bool at_random)
{
    volatile uint32_t mask = at_random;
    uint32_t state = 1;

    for (; branches; branches--) {
        state = next_random(state);
        /* Too long for the compiler to make it conditional without a branch. */
        if (state & mask)
            __asm__ volatile("nop\n nop\n nop\n nop\n nop\n nop\n nop\n nop");
    }
}

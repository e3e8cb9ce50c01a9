/* Small pieces of work whose counts and stacks are known beforehand. */
#ifndef PMC_SELFTEST_WORKLOADS_H
#define PMC_SELFTEST_WORKLOADS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOP_INSTRUCTIONS 2 /* in each round of workload_loop */
#define SPLIT_HEAVY_SHARE 0.75
#define CACHE_LINE 64

/* Whether workload_loop is written in this architecture's assembly, so that its count is known. */
bool workload_loop_is_exact(void);
void workload_loop(uint32_t rounds);

/* The rounds of the loop that take about this long on the calling thread's CPU. */
uint32_t workload_rounds_for(uint64_t nanoseconds);

/* The return addresses on the stack while one branch of the split runs, innermost first. */
struct split_branch {
    uintptr_t returns[2];
};

struct split_branches {
    struct split_branch heavy, light;
};

/* Runs the loop, three quarters of it in one branch of calls and the rest in another. */
void workload_split(uint32_t rounds, struct split_branches *branches);

/* Reads cache lines in an order that no prefetcher follows. `size` is a power of two. */
void workload_read(const volatile char *memory, size_t size, uint32_t reads);

/* Each branch goes at random, or all go the same way. */
void workload_branch(uint32_t branches, bool at_random);

#endif

/*
 * Watches the clock for a while, and prints the share of that time that interrupts took from it.
 * Unlike a program's run time, this does not move with the speed of a shared machine.
 */
#include <stdio.h>

#include "workload.h"

#ifndef STACK_BYTES
#define STACK_BYTES 70000 /* so that every size of copy is filled */
#endif

#define RUN_NS 500000000
#define SHORTEST_INTERRUPT_NS 1500
#ifndef LONGEST_INTERRUPT_NS
#define LONGEST_INTERRUPT_NS 200000 /* beyond that, something else had the CPU */
#endif

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void)
{
    volatile char deep_stack[STACK_BYTES];
    int64_t running = 0, interrupted = 0;

    for (size_t i = 0; i < sizeof(deep_stack); i++)
        deep_stack[i] = 0;
    for (int64_t before = now_ns(), now; running < RUN_NS; before = now) {
        now = now_ns();
        if (now - before < SHORTEST_INTERRUPT_NS)
            running += now - before;
        else if (now - before < LONGEST_INTERRUPT_NS)
            interrupted += now - before;
    }
    printf("%f\n", (double)interrupted / (double)running);
    return 0;
}

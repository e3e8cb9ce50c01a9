/*
 * One recursion, entered from two callers in turn, with the same frames under both. The first
 * dives slowly, so that samples see its whole stack. The second is at the bottom at once.
 */
#include "../workload.h"

static volatile long rounds_on_the_way;

KEEP static void descend(int levels)
{
    volatile char frame[96];

    frame[0] = 0;
    spin(levels ? rounds_on_the_way : 2000);
    if (levels)
        descend(levels - 1);
    frame[1] = frame[0];
}

KEEP static void slow_caller(void)
{
    rounds_on_the_way = 100;
    descend(8);
    NO_TAIL_CALL();
}

KEEP static void quick_caller(void)
{
    rounds_on_the_way = 0;
    descend(8);
    NO_TAIL_CALL();
}

int main(void)
{
    slow_caller();
    quick_caller();
    slow_caller();
    quick_caller();
    slow_caller();
    quick_caller();
    return 0;
}

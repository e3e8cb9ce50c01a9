/* Code as precise events are used on: short loops and small functions under a few callers. */
#include "../workload.h"

#define LENGTH 48

static long values[LENGTH];
static volatile long sink;

KEEP static long mix(long value)
{
    return value * 31 ^ value >> 7;
}

KEEP static long sum(void)
{
    long total = 0;

    for (int i = 0; i < LENGTH; i++)
        total += values[i] * sink;
    return total;
}

KEEP static void scramble(void)
{
    for (int i = 0; i < LENGTH; i++)
        values[i] = mix(values[i] + i);
}

KEEP static void train(void)
{
    for (int i = 0; i < 3; i++) {
        scramble();
        sink = sum();
    }
}

KEEP static void test(void)
{
    for (int i = 0; i < 4; i++)
        sink = sum() + sink;
}

int main(void)
{
    for (int round = 0; round < 4; round++) {
        train();
        test();
    }
    return 0;
}

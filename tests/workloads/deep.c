/*
 * usage: deep LEVELS LEFT-MICROSECONDS RIGHT-MICROSECONDS
 * main > left > descend x LEVELS > bottom_left, and then the same on the right. On the way down,
 * level n works for that long in mark_(n mod 7), so a stack shows how many levels it must have.
 * With a negative time it works on the way back up instead.
 * The two sides have the same return addresses at the same stack addresses.
 */
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#ifndef LEVEL_BYTES
#define LEVEL_BYTES 1000
#endif

#define MARK(n)                                       \
    KEEP static void mark_##n(long microseconds)      \
    {                                                 \
        int64_t end = thread_cpu_us() + microseconds; \
        while (thread_cpu_us() < end)                 \
            spin(20000);                              \
    }

MARK(0)
MARK(1)
MARK(2)
MARK(3)
MARK(4)
MARK(5)
MARK(6)

static void (*const marks[])(long) = {mark_0, mark_1, mark_2, mark_3, mark_4, mark_5, mark_6};
static long levels;
static void (*bottom)(void);

KEEP static void bottom_left(void)
{
    burn_ms(40);
}

KEEP static void bottom_right(void)
{
    burn_ms(40);
}

KEEP static void descend(long level, long microseconds)
{
    char frame[LEVEL_BYTES];

    /* A page that was never touched would cut the first copies short. */
    memset(frame, 1, sizeof(frame));
    __asm__ volatile("" : : "r"(frame) : "memory");
    if (microseconds > 0)
        marks[level % 7](microseconds);
    if (level < levels)
        descend(level + 1, microseconds);
    else
        bottom();
    if (microseconds < 0)
        marks[level % 7](-microseconds);
    __asm__ volatile("" : : "r"(frame), "r"(level), "r"(microseconds) : "memory");
}

KEEP static void left(long microseconds)
{
    bottom = bottom_left;
    descend(1, microseconds);
    NO_TAIL_CALL();
}

KEEP static void right(long microseconds)
{
    bottom = bottom_right;
    descend(1, microseconds);
    NO_TAIL_CALL();
}

/* Page faults would slow the first dive so much that samples could follow it down. */
KEEP static void touch_stack(void)
{
    char room[1 << 18];

    memset(room, 1, sizeof(room));
    __asm__ volatile("" : : "r"(room) : "memory");
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    levels = strtol(argv[1], NULL, 10);
    touch_stack();
    left(strtol(argv[2], NULL, 10));
#ifndef LEFT_ONLY
    right(strtol(argv[3], NULL, 10));
#endif
    return 0;
}

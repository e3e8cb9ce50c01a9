/*
 * Works in main > holder > work. Most pages of the holder's frame are never touched, main's frame
 * has MAIN_BYTES, and that of `work` has WORK_BYTES.
 */
#include "workload.h"

#ifndef MAIN_BYTES
#define MAIN_BYTES 1
#endif
#ifndef WORK_BYTES
#define WORK_BYTES 1
#endif

KEEP static void work(volatile char *scratch)
{
    volatile char own[WORK_BYTES];

    for (size_t i = 0; i < sizeof(own); i++)
        own[i] = 0;
    scratch[0] = own[0];
    REPEAT_FOR(800)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

KEEP static void holder(void)
{
    volatile char scratch[20000];

    work(scratch);
    NO_TAIL_CALL();
}

int main(void)
{
    volatile char table[MAIN_BYTES];

    table[0] = 0;
    holder();
    return table[0];
}

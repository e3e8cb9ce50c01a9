/*
 * Works in main > holder > work. Most pages of the holder's frame are never touched, and main's
 * frame has MAIN_BYTES.
 */
#include "workload.h"

#ifndef MAIN_BYTES
#define MAIN_BYTES 1
#endif

KEEP static void work(volatile char *scratch)
{
    scratch[0] = 1;
    burn_ms(800);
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

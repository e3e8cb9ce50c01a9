/* A library for `host`. Its time is in run > FIRST, or in run > later on the second call. */
#include "../workload.h"

#ifndef FIRST
#define FIRST first
#endif

KEEP static void FIRST(long milliseconds)
{
    burn_ms(milliseconds);
}

KEEP static void later(long milliseconds)
{
    burn_ms(milliseconds);
}

void run(long milliseconds);
void run(long milliseconds)
{
    static int calls;

    if (calls++)
        later(milliseconds);
    else
        FIRST(milliseconds);
    NO_TAIL_CALL();
}

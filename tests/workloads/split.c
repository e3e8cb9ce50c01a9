/* usage: split [MILLISECONDS]. Spends 3/4 in main > first > heavy, 1/4 in main > second > light. */
#include <stdlib.h>

#include "workload.h"

KEEP static void heavy(long milliseconds)
{
    burn_ms(milliseconds);
}

KEEP static void light(long milliseconds)
{
    burn_ms(milliseconds);
}

KEEP static void first(long milliseconds)
{
    heavy(milliseconds);
    NO_TAIL_CALL();
}

KEEP static void second(long milliseconds)
{
    light(milliseconds);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 400;

    first(milliseconds * 3 / 4);
    second(milliseconds / 4);
    return 0;
}

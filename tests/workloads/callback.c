/* Spends 3/4 in a comparison that qsort calls, and 1/4 in a handler that exit calls. */
#include <stdlib.h>

#include "workload.h"

KEEP static int compare(const void *a, const void *b)
{
    burn_ms(450);
    return *(const int *)a - *(const int *)b;
}

KEEP static void sort_pair(void)
{
    int pair[2] = {2, 1};

    qsort(pair, 2, sizeof(*pair), compare);
    NO_TAIL_CALL();
}

KEEP static void say_goodbye(void)
{
    burn_ms(150);
}

int main(void)
{
    sort_pair();
    return atexit(say_goodbye);
}

/* As split.c, but by a fixed amount of work, so that cycles and instructions split 3:1 as well. */
#include "workload.h"

KEEP static void heavy(void)
{
    spin(15000000);
}

KEEP static void light(void)
{
    spin(5000000);
}

KEEP static void first(void)
{
    heavy();
    NO_TAIL_CALL();
}

KEEP static void second(void)
{
    light();
    NO_TAIL_CALL();
}

int main(void)
{
    for (int round = 0; round < 40; round++) {
        first();
        second();
    }
    return 0;
}

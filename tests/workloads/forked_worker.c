/*
 * usage: forked_worker MILLISECONDS
 * Works in main > descend (12 levels, over several pages) > serve > work, in a child that never
 * touches the outer pages of the stack it was born with.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

KEEP static void work(long milliseconds)
{
    burn_ms(milliseconds);
}

KEEP static void serve(long milliseconds)
{
    if (fork() == 0) {
        work(milliseconds);
        _exit(0);
    }
    wait(NULL);
}

KEEP static void descend(int levels, long milliseconds) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[900];

    frame[0] = 0;
    if (levels > 1)
        descend(levels - 1, milliseconds);
    else
        serve(milliseconds);
    frame[1] = frame[0];
}

int main(int argc, char **argv)
{
    descend(12, argc > 1 ? strtol(argv[1], NULL, 10) : 0);
    NO_TAIL_CALL();
    return 0;
}

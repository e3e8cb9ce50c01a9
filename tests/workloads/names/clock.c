/* Reads a clock that needs no system call, so its time is in the vDSO, libc and the PLT. */
#include "../workload.h"

int main(void)
{
    struct timespec now;

    REPEAT_FOR(150)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return 0;
}

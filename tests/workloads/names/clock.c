/* Reads a clock that needs no system call, so its time is in the vDSO, libc and the PLT. */
#include "../workload.h"

int main(void)
{
    int64_t end = thread_cpu_us() + 300000;
    struct timespec now;

    while (thread_cpu_us() < end)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return 0;
}

/* Calls getppid 1,000 times from in_bursts, and 50 times, with pauses, from one_by_one. */
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

KEEP static void in_bursts(void)
{
    for (int i = 0; i < 100; i++)
        syscall(SYS_getppid);
    NO_TAIL_CALL();
}

KEEP static void one_by_one(void)
{
    for (int i = 0; i < 5; i++) {
        syscall(SYS_getppid);
        usleep(10000);
    }
    NO_TAIL_CALL();
}

int main(void)
{
    for (int round = 0; round < 10; round++) {
        in_bursts();
        one_by_one();
    }
    return 0;
}

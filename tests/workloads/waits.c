/*
 * One wait of 500 ms, twenty of 1 ms, and a thread that never wakes; prints how long the first two
 * really took, in nanoseconds. With an argument: two threads that take one CPU from each other.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "workload.h"

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

KEEP static void long_wait(void)
{
    usleep(500000);
    NO_TAIL_CALL();
}

KEEP static void short_waits(void)
{
    for (int i = 0; i < 20; i++)
        usleep(1000);
}

KEEP static void *never_wakes(void *unused)
{
    pause();
    return unused;
}

KEEP static void *compete(void *unused)
{
    burn_ms(150);
    return unused;
}

static int share_one_cpu(void)
{
    pthread_t rival;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    pthread_create(&rival, NULL, compete, NULL);
    compete(NULL);
    return pthread_join(rival, NULL);
}

int main(int argc, char **argv)
{
    pthread_t sleeper;

    (void)argv;
    if (argc > 1)
        return share_one_cpu();
    pthread_create(&sleeper, NULL, never_wakes, NULL);

    long long start = now();
    long_wait();
    long long middle = now();
    short_waits();
    printf("%lld %lld\n", middle - start, now() - middle);
    return 0;
}

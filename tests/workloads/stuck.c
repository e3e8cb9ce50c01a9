/*
 * usage: stuck [naps | hidden]
 * Three threads that wait for ever: on a lock, in epoll_wait and in a write. "naps" takes short
 * sleeps in two places and prints the nanoseconds of each; "hidden" sleeps with its memory closed.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

KEEP static void lock_twice(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock);
    NO_TAIL_CALL();
}

KEEP static void await_events(void)
{
    struct epoll_event event;

    epoll_wait(epoll_create1(0), &event, 1, -1);
    NO_TAIL_CALL();
}

KEEP static void fill_pipe(void)
{
    static char block[1 << 20];
    int ends[2];

    if (pipe(ends) || write(ends[1], block, sizeof(block)))
        abort();
}

KEEP static void *serve(void *unused)
{
    await_events();
    NO_TAIL_CALL();
    return unused;
}

KEEP static void *feed(void *unused)
{
    fill_pipe();
    NO_TAIL_CALL();
    return unused;
}

ALWAYS_INLINE long long timed_sleep(useconds_t length)
{
    struct timespec before, after;

    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(length);
    clock_gettime(CLOCK_MONOTONIC, &after);
    return (after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec;
}

KEEP static long long longer_nap(void)
{
    return timed_sleep(3000);
}

KEEP static long long shorter_nap(void)
{
    return timed_sleep(1000);
}

int main(int argc, char **argv)
{
    long long longer = 0, shorter = 0;
    pthread_t thread;

    if (argc > 1 && strcmp(argv[1], "hidden") == 0)
        return prctl(PR_SET_DUMPABLE, 0) || usleep(200000);
    while (argc > 1 && longer + shorter < 1500000000) {
        longer += longer_nap();
        shorter += shorter_nap();
    }
    if (argc > 1)
        return printf("%lld %lld\n", longer, shorter) < 0;
    pthread_create(&thread, NULL, serve, NULL);
    pthread_create(&thread, NULL, feed, NULL);
    puts("started");
    fflush(stdout);
    lock_twice();
    return 0;
}

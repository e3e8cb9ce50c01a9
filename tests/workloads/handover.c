/*
 * One thread holds a lock while it sleeps, and then feeds a pipe; the main thread waits for each,
 * and for a child.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];

KEEP static void hold_lock(void)
{
    usleep(200000);
    pthread_mutex_unlock(&lock);
    NO_TAIL_CALL();
}

KEEP static void feed_pipe(void)
{
    for (int i = 0; i < 5; i++)
        if (usleep(i == 4 ? 60000 : 20000) || write(ends[1], "", 1) != 1)
            abort();
}

static void *helper(void *ready)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(ready);
    hold_lock();
    feed_pipe();
    return NULL;
}

KEEP static void want_lock(void)
{
    pthread_mutex_lock(&lock);
    NO_TAIL_CALL();
}

KEEP static void want_bytes(void)
{
    char byte;

    for (int i = 0; i < 5; i++)
        if (read(ends[0], &byte, 1) != 1)
            abort();
}

KEEP static void want_child(void)
{
    if (fork() == 0)
        _exit(usleep(50000));
    wait(NULL);
    NO_TAIL_CALL();
}

int main(void)
{
    pthread_barrier_t ready;
    pthread_t thread;

    if (pipe(ends) || pthread_barrier_init(&ready, NULL, 2) ||
        pthread_create(&thread, NULL, helper, &ready))
        return 1;
    pthread_barrier_wait(&ready);
    want_lock();
    want_bytes();
    want_child();
    return pthread_join(thread, NULL);
}

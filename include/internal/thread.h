#ifndef PMC_INTERNAL_THREAD_H
#define PMC_INTERNAL_THREAD_H

#include <pthread.h>
#include <signal.h>

/*
 * Starts a thread that leaves signals to its caller, except those of its own faults: blocked, they
 * would end the process without running a handler. Returns 0 or -errno.
 */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGILL);
    sigdelset(&all, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -failure;
}

#endif

/*
 * usage: herd waiting THREADS FAULTS
 *        herd relay THREADS FAULTS
 *        herd launch THREADS FAULTS
 *
 * waiting: prints "ready". For each line of input, each of the THREADS takes FAULTS page faults
 *   while the main thread takes none, and it prints "done". For the line "new", as many new threads
 *   take them instead.
 * relay: the same, once, but until then each thread keeps handing over to a new one and exiting.
 * launch: thread N, named "workerN", takes N x FAULTS, and the program ends.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static long thread_count, faults;
static char *pages;
static size_t page_size;
static pthread_barrier_t round_begins;
static sem_t finished;
static atomic_bool relay_is_over;

KEEP static void take_faults(long index, long count)
{
    char *page = pages + (size_t)index * page_size;

    for (long i = 0; i < count; i++) {
        *(volatile char *)page = 1;
        madvise(page, page_size, MADV_DONTNEED);
    }
    sem_post(&finished);
}

static void start(void *(*routine)(void *), long index, int detach_state, pthread_t *thread)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_attr_setdetachstate(&attributes, detach_state);
    if (pthread_create(thread, &attributes, routine, (void *)index))
        abort();
    pthread_attr_destroy(&attributes);
}

static void start_detached(void *(*routine)(void *), long index)
{
    pthread_t thread;

    start(routine, index, PTHREAD_CREATE_DETACHED, &thread);
}

static void *wait_for_rounds(void *index)
{
    for (;;) {
        pthread_barrier_wait(&round_begins);
        take_faults((long)index, faults);
    }
    return NULL;
}

static void *work_once(void *index)
{
    take_faults((long)index, faults);
    return NULL;
}

static void *run_relay(void *index)
{
    usleep(500 + 300 * (useconds_t)(long)index);
    if (atomic_load(&relay_is_over))
        return work_once(index);
    start_detached(run_relay, (long)index);
    return NULL;
}

static void *work_by_rank(void *index)
{
    char name[16];

    snprintf(name, sizeof(name), "worker%d", (int)(long)index + 1);
    pthread_setname_np(pthread_self(), name);
    take_faults(0, ((long)index + 1) * faults);
    return NULL;
}

static void serve_rounds(int is_relay)
{
    char line[16];

    for (long i = 0; i < thread_count; i++)
        start_detached(is_relay ? run_relay : wait_for_rounds, i);
    puts("ready");
    while (fgets(line, sizeof(line), stdin)) {
        int wants_new = strcmp(line, "new\n") == 0;

        atomic_store(&relay_is_over, 1);
        for (long i = 0; wants_new && i < thread_count; i++)
            start_detached(work_once, i);
        if (!wants_new && !is_relay)
            pthread_barrier_wait(&round_begins);
        for (long i = 0; i < thread_count; i++)
            sem_wait(&finished);
        puts("done");
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    thread_count = strtol(argv[2], NULL, 10);
    faults = strtol(argv[3], NULL, 10);
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    pages = mmap(NULL, (size_t)thread_count * page_size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, (size_t)thread_count * page_size, MADV_NOHUGEPAGE);
    pthread_barrier_init(&round_begins, NULL, (unsigned)thread_count + 1);
    sem_init(&finished, 0, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);

    if (strcmp(argv[1], "launch") != 0) {
        serve_rounds(strcmp(argv[1], "relay") == 0);
        return 0;
    }
    for (long i = 0; i < thread_count; i++) {
        pthread_t thread;

        start(work_by_rank, i, PTHREAD_CREATE_JOINABLE, &thread);
        pthread_join(thread, NULL);
    }
    return 0;
}

/*
 * usage: many_stacks [COUNT [THREADS]]. Takes one page fault on each of COUNT different stacks, of
 * which the first 6 frames tell them apart and 14 more are random. Build it with frame pointers.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "workload.h"

#define DEPTH 20
#define MAX_THREADS 4096
#define PAGE_BYTES 4096

typedef void step(uint64_t path, int depth);

static _Thread_local volatile char *page;
static step *const steps[8];

#define STEP(name)                                  \
    KEEP static void name(uint64_t path, int depth) \
    {                                               \
        if (depth)                                  \
            steps[path % 8](path / 8, depth - 1);   \
        else                                        \
            *page = 1;                              \
        NO_TAIL_CALL();                             \
    }

STEP(parse)
STEP(check)
STEP(plan)
STEP(lower)
STEP(merge)
STEP(visit)
STEP(emit)
STEP(flush)

static step *const steps[8] = {parse, check, plan, lower, merge, visit, emit, flush};

static uint64_t count, threads;

static void *take_share(void *first)
{
    page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        exit(1);
    for (uint64_t i = (uintptr_t)first; i < count; i += threads) {
        parse(i | (i * 0x9e3779b97f4a7c15U) >> 18 << 18, DEPTH);
        madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
        spin(2000);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t others[MAX_THREADS];

    count = argc > 1 ? strtoull(argv[1], NULL, 10) : 100000;
    threads = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    if (threads < 1 || threads > MAX_THREADS)
        return 1;
    for (uintptr_t i = 1; i < threads; i++)
        if (pthread_create(&others[i], NULL, take_share, (void *)i))
            return 1;
    take_share(NULL);
    for (uintptr_t i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    return 0;
}

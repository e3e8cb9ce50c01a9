/*
 * usage: two_acts [MILLISECONDS [NAME]]
 * First a thread called NAME spends that long in `opening`, and touches pages in `touch_pages`.
 * The main thread then sleeps as long in `interval`, and spends twice as long in `finale`:
 * 3/4 of that called from `often`, and 1/4 from `seldom`, which calls itself first.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define PAGES 4000
#define PAGE_BYTES 4096

static long milliseconds;

KEEP static void opening(void)
{
    burn_ms(milliseconds);
}

KEEP static void touch_pages(void)
{
    size_t size = (size_t)PAGES * PAGE_BYTES;
    volatile char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        abort();
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += PAGE_BYTES)
        (void)pages[at];
}

KEEP static void *first_act(void *name)
{
    prctl(PR_SET_NAME, name);
    opening();
    touch_pages();
    NO_TAIL_CALL();
    return NULL;
}

KEEP static void interval(void)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
    NO_TAIL_CALL();
}

KEEP static void finale(long length)
{
    burn_ms(length);
}

KEEP static void often(void)
{
    finale(milliseconds * 3 / 2);
    NO_TAIL_CALL();
}

KEEP static void seldom(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        seldom(depth - 1);
    else
        finale(milliseconds / 2);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    pthread_t thread;

    milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
    if (pthread_create(&thread, NULL, first_act, argc > 2 ? argv[2] : "opener"))
        return 1;
    pthread_join(thread, NULL);
    interval();
    often();
    seldom(3);
    return 0;
}

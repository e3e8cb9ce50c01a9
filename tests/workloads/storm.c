/*
 * usage: storm forks|threads COUNT
 *        storm maps COUNT
 *        storm faults COUNT
 * The first starts COUNT brief tasks. The others print "ready", wait for a line of input, make
 * COUNT executable mappings or page faults, print "done", and wait for another line; `maps` loads
 * libm last, where other code was mapped at first, and then works in it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

KEEP static void *brief(void *unused)
{
    spin(20000);
    return unused;
}

static void start_tasks(long count, int as_threads)
{
    for (pthread_t thread; count; count--) {
        if (as_threads) {
            if (pthread_create(&thread, NULL, brief, NULL) == 0)
                pthread_join(thread, NULL);
        } else if (fork() == 0) {
            _exit(brief(NULL) != NULL);
        } else {
            wait(NULL);
        }
    }
}

static void announce(const char *state)
{
    puts(state);
    fflush(stdout);
    getchar();
}

KEEP static void fault(volatile char *page, long count)
{
    for (; count; count--) {
        *page = 1;
        madvise((void *)page, 1, MADV_DONTNEED);
    }
}

KEEP static void use_library(double (*function)(double))
{
    int64_t end = thread_cpu_us() + 300000;

    while (thread_cpu_us() < end)
        for (int i = 0; i < 10000; i++)
            function(i);
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;

    if (!count)
        return 2;
    if (strcmp(argv[1], "faults") == 0) {
        announce("ready");
        fault(mmap(NULL, 1, PROT_WRITE, anonymous, -1, 0), count);
        announce("done");
    } else if (strcmp(argv[1], "maps") == 0) {
        const size_t room = 16 << 20;
        void *earlier_code = mmap(NULL, room, PROT_READ | PROT_EXEC, anonymous, -1, 0);

        announce("ready");
        for (; count; count--)
            munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, anonymous, -1, 0), 1);
        munmap(earlier_code, room);
        void *cosine = dlsym(dlopen("libm.so.6", RTLD_NOW), "cos");
        announce("done");
        use_library((double (*)(double))cosine);
    } else {
        start_tasks(count, strcmp(argv[1], "threads") == 0);
    }
    return 0;
}

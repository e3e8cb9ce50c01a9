/* Calls of every common shape: lazy binding, callbacks, tail calls, odd frames and a thread. */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workload.h"

static volatile long sink;

KEEP static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

KEEP static void sort_through_libc(void)
{
    char words[6][16];

    for (int i = 0; i < 6; i++)
        snprintf(words[i], sizeof(words[i]), "%.2f", i * 7 % 5 / 3.0);
    qsort(words, 6, sizeof(words[0]), compare);
    free(strdup(words[0]));
}

KEEP static long leaf(const char *bytes)
{
    return bytes[0] + sink;
}

KEEP static long ends_in_a_jump(const char *bytes)
{
    return leaf(bytes + 1);
}

KEEP static long grows_its_frame(size_t size)
{
    char *bytes = alloca(size);

    memset(bytes, 1, size);
    return ends_in_a_jump(bytes) + 1;
}

KEEP static long realigns_its_frame(size_t size)
{
    _Alignas(64) char aligned[64] = {1};
    char varying[size];

    memset(varying, 1, size);
    return leaf(aligned) + leaf(varying) + grows_its_frame(size);
}

KEEP static long switches(int choice)
{
    switch (choice) {
    case 0:
        return leaf("a") + 1;
    case 1:
        return realigns_its_frame(40) + 2;
    case 2:
        return ends_in_a_jump("bc");
    case 3:
        return getppid();
    case 4:
        return thread_cpu_us() + time(NULL);
    default:
        return 0;
    }
}

/* vfork keeps its return address in a register, since the child shares the stack. */
KEEP static void borrows_the_stack(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

KEEP static void *work(void *result)
{
    for (int choice = 0; choice < 6; choice++)
        sink += switches(choice);
    return result;
}

KEEP static void at_the_end(void)
{
    sink = leaf("z");
}

int main(void)
{
    pthread_t thread;

    atexit(at_the_end);
    sort_through_libc();
    work(NULL);
    borrows_the_stack();
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}

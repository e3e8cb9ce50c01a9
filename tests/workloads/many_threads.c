/* usage: many_threads THREADS MILLISECONDS. That many threads at once, each busy for that long. */
#include <pthread.h>
#include <stdlib.h>

#include "workload.h"

static long milliseconds;

KEEP static void *work(void *unused)
{
    burn_ms(milliseconds);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 3)
        return 2;
    milliseconds = strtol(argv[2], NULL, 10);
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
        if (pthread_create(&thread, NULL, work, NULL))
            return 1;
    pthread_exit(NULL);
}

/* A thread named "major" does 3/4 of the work, and one named "minor" 1/4, at the same time. */
#include <pthread.h>

#include "workload.h"

KEEP static void *major(void *unused)
{
    pthread_setname_np(pthread_self(), "major");
    burn_ms(450);
    return unused;
}

KEEP static void *minor(void *unused)
{
    pthread_setname_np(pthread_self(), "minor");
    burn_ms(150);
    return unused;
}

int main(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, major, NULL);
    pthread_create(&thread, NULL, minor, NULL);
    /* The first thread leaves early, and its mappings must stay. */
    pthread_exit(NULL);
}

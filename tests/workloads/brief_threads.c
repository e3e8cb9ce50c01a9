/* Works for 500 ms in main, and for 0.3 ms in each of 120 threads, one after another. */
#include <pthread.h>

#include "workload.h"

KEEP static void *brief_work(void *unused)
{
    while (thread_cpu_us() < 300)
        spin(1000);
    return unused;
}

int main(void)
{
    for (int i = 0; i < 120; i++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, brief_work, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    burn_ms(500);
    return 0;
}

/*
 * usage: twin_callers FIRST-MICROSECONDS SECOND-MICROSECONDS TOTAL-MILLISECONDS [THREADS]
 * `first` and `second` take turns to dive through the same 200 KB of frames, with the same
 * registers, and work at the bottom in a function of their own. Nothing in a copy of the stack
 * tells the two apart but that function's name.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#define LEVELS 400
#define MAX_THREADS 64

static long durations[2], total;
static __thread void (*bottom)(void);
static __thread int level;
static __thread int64_t end;

ALWAYS_INLINE void work(long microseconds)
{
    for (int64_t until = thread_cpu_us() + microseconds; thread_cpu_us() < until;)
        spin(5000);
}

KEEP static void under_first(void)
{
    work(durations[0]);
}

KEEP static void under_second(void)
{
    work(durations[1]);
}

KEEP static void dive(void)
{
    volatile char frame[496];

    frame[0] = 0;
    if (++level < LEVELS)
        dive();
    else
        bottom();
    level += frame[0] - 1;
}

KEEP static void first(void)
{
    bottom = under_first;
    dive();
    NO_TAIL_CALL();
}

KEEP static void second(void)
{
    bottom = under_second;
    dive();
    NO_TAIL_CALL();
}

KEEP static void *take_turns(void *unused)
{
    for (end = thread_cpu_us() + total * 1000; thread_cpu_us() < end;) {
        first();
        if (durations[1])
            second();
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc > 4 ? strtol(argv[4], NULL, 10) : 0;

    if (argc < 4 || count > MAX_THREADS)
        return 2;
    durations[0] = strtol(argv[1], NULL, 10);
    durations[1] = strtol(argv[2], NULL, 10);
    total = strtol(argv[3], NULL, 10);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, take_turns, NULL))
            return 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    if (!count)
        take_turns(NULL);
    return 0;
}

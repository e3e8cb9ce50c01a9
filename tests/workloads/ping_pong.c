/* Two threads wake each other for 0.6 s; prints the nanoseconds that both lived, added up. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static int to_partner[2], to_main[2];

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *answer(void *lifetime)
{
    long long start = now();
    char ball;

    while (read(to_partner[0], &ball, 1) == 1 && write(to_main[1], &ball, 1) == 1)
        continue;
    *(long long *)lifetime = now() - start;
    return NULL;
}

int main(void)
{
    long long start = now(), partner_lifetime;
    pthread_t partner;
    char ball = 0;

    if (pipe(to_partner) || pipe(to_main) ||
        pthread_create(&partner, NULL, answer, &partner_lifetime))
        return 1;
    while (now() - start < 600000000)
        if (write(to_partner[1], &ball, 1) != 1 || read(to_main[0], &ball, 1) != 1)
            return 1;
    close(to_partner[1]);
    pthread_join(partner, NULL);
    printf("%lld\n", now() - start + partner_lifetime);
    return 0;
}

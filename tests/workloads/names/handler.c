/* Spends its time in a signal handler. */
#include <signal.h>

#include "../workload.h"

KEEP static void handler(int number)
{
    burn_ms(60 + number);
}

int main(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return 0;
}

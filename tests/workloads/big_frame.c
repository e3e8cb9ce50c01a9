/* Works in main > holder > work. Most pages of the holder's frame are never touched. */
#include "workload.h"

KEEP static void work(volatile char *scratch)
{
    scratch[0] = 1;
    burn_ms(800);
}

KEEP static void holder(void)
{
    volatile char scratch[20000];

    work(scratch);
    NO_TAIL_CALL();
}

int main(void)
{
    holder();
    NO_TAIL_CALL();
    return 0;
}

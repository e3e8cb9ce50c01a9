/* usage: known_loop ROUNDS. Runs exactly two instructions a round, beside a fixed start-up. */
#include <stdlib.h>

int main(int argc, char **argv)
{
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;

    if (rounds == 0)
        return 2;
#if defined(__arm__) || defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1\n bne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(rounds) : : "cc");
#endif
    return 0;
}

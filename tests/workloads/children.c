/* Runs itself as 60 short children, one after another: three in heavy for each one in light. */
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

KEEP static void heavy(void)
{
    burn_ms(10);
}

KEEP static void light(void)
{
    burn_ms(10);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        if (argv[1][0] == 'h')
            heavy();
        else
            light();
        return 0;
    }
    for (int i = 0; i < 60; i++) {
        if (fork() == 0)
            _exit(execl(argv[0], argv[0], i % 4 ? "heavy" : "light", (char *)NULL));
        wait(NULL);
    }
    return 0;
}

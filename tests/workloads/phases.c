/*
 * usage: phases CTL ACK STEP...
 * A step is one of the functions below, which works for 100 ms; "nap", which sleeps for 400 ms;
 * "crash"; "touch", which takes 20,000 page faults; or a control command, whose answer is printed.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

KEEP static void early(void)
{
    burn_ms(100);
}

KEEP static void middle(void)
{
    burn_ms(100);
}

KEEP static void late(void)
{
    burn_ms(100);
}

KEEP static void nap(void)
{
    usleep(400000);
    NO_TAIL_CALL();
}

KEEP static void touch(void)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (int i = 0; i < 20000; i++) {
        *page = 1;
        madvise((void *)page, size, MADV_DONTNEED);
        spin(20000);
    }
}

/* Opens and closes the FIFOs each time, as a script would. */
static int command(const char *commands, const char *answers, const char *text)
{
    FILE *file = fopen(commands, "w");
    char answer[32];

    if (!file || fprintf(file, "%s\n", text) < 0 || fclose(file) || !(file = fopen(answers, "r")) ||
        !fgets(answer, sizeof(answer), file))
        return 1;
    fputs(answer, stdout);
    fflush(stdout);
    return fclose(file);
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++) {
        if (strcmp(argv[i], "early") == 0)
            early();
        else if (strcmp(argv[i], "middle") == 0)
            middle();
        else if (strcmp(argv[i], "late") == 0)
            late();
        else if (strcmp(argv[i], "nap") == 0)
            nap();
        else if (strcmp(argv[i], "touch") == 0)
            touch();
        else if (strcmp(argv[i], "crash") == 0)
            raise(SIGKILL);
        else if (command(argv[1], argv[2], argv[i]))
            return 1;
    }
    return 0;
}

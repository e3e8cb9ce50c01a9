/*
 * usage: timed FILE COMMAND [ARG]...
 * Writes the command's wall time and CPU time to FILE, in seconds. Run under a profiler, it lets
 * the benchmark tell the target's cost from the profiler's own.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internal/clock.h"

static double cpu_seconds(int who)
{
    struct rusage usage;

    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    uint64_t start = monotonic_ns();
    int status = 0;

    if (argc < 3)
        return 2;
    if (fork() == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    if (wait(&status) < 0)
        return 1;

    double wall = (double)(monotonic_ns() - start) / 1e9;
    FILE *out = fopen(argv[1], "w");
    if (!out)
        return 1;
    fprintf(out, "%f %f\n", wall, cpu_seconds(RUSAGE_CHILDREN) + cpu_seconds(RUSAGE_SELF));
    return fclose(out) || status;
}

/* usage: lives_in_libc [MILLISECONDS]. Nearly all its time is in libc, under main > STEP. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

#define COUNT 64

static char *lines[COUNT];

KEEP static void format(unsigned seed)
{
    for (unsigned i = 0; i < COUNT; i++) {
        free(lines[i]);
        if (asprintf(&lines[i], "%u %.3f %*s", seed * (i + 7919) % 1000, seed / 7.0, (int)i, "x") <
            0)
            abort();
    }
}

KEEP static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

KEEP static void sort(void)
{
    qsort(lines, COUNT, sizeof(*lines), compare);
    NO_TAIL_CALL();
}

KEEP static double parse(const regex_t *pattern)
{
    double sum = 0;

    for (unsigned i = 0; i < COUNT; i++) {
        if (regexec(pattern, lines[i], 0, NULL, 0) == 0)
            sum += strtod(strchr(lines[i], ' '), NULL);
    }
    return sum;
}

KEEP static size_t copy(size_t size)
{
    size_t total = 0;

    for (unsigned i = 0; i < COUNT; i++) {
        char *from = malloc(size + i);
        char *to = calloc(1, size + i + 1);

        if (!from || !to)
            abort();
        memset(from, 'a', size + i);
        __asm__ volatile("" : "+r"(from), "+r"(to) : : "memory");
        memcpy(to, from, size + i);
        total += strlen(to);
        free(from);
        free(to);
    }
    return total;
}

int main(int argc, char **argv)
{
    int64_t end = thread_cpu_us() + 1000 * (argc > 1 ? strtoll(argv[1], NULL, 10) : 400);
    double sum = 0;
    regex_t pattern;

    if (regcomp(&pattern, "^[0-9]+ [0-9.]+ +x$", REG_EXTENDED | REG_NOSUB))
        return 1;
    for (unsigned round = 1; thread_cpu_us() < end; round++) {
        format(round);
        sort();
        sum += parse(&pattern) + (double)copy(2000 + round % 500);
    }
    regfree(&pattern);
    return sum > 0 ? 0 : 1;
}

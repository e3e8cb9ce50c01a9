/* Varied work for a C library, in two threads: formatting, parsing, sorting and matching. */
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ROWS
#define ROWS 40000
#endif

static int compare(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void *work(void *result)
{
    char **rows = calloc(ROWS, sizeof(*rows)), text[64];
    regex_t pattern;

    if (!rows || regcomp(&pattern, "([0-9])+7.*e", REG_EXTENDED))
        abort();
    for (int i = 0; i < ROWS; i++) {
        snprintf(text, sizeof(text), "%.9e", pow(i, 1.7) * sin(i));
        snprintf(text, sizeof(text), "%g %d", strtod(text, NULL), regexec(&pattern, text, 0, 0, 0));
        rows[i] = strdup(text);
    }
    qsort(rows, ROWS, sizeof(*rows), compare);
    for (int i = 0; i < ROWS; i++)
        free(rows[i]);
    free(rows);
    regfree(&pattern);
    return result;
}

int main(void)
{
    pthread_t thread;

    return pthread_create(&thread, NULL, work, NULL) || work(NULL) || pthread_join(thread, NULL);
}

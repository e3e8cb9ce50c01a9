/* Runs a fuzz target once on each file of a directory, without libFuzzer. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static int replay(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;

    if (!file)
        return -1;
    /* Exactly the input's size, so that a sanitizer sees any read past it. */
    uint8_t *data = malloc(status.st_size ? (size_t)status.st_size : 1);
    int result = data ? 0 : -1;
    if (data)
        LLVMFuzzerTestOneInput(data, fread(data, 1, (size_t)status.st_size, file));
    free(data);
    fclose(file);
    return result;
}

int main(int argc, char **argv)
{
    char pattern[4096];
    glob_t inputs;

    snprintf(pattern, sizeof(pattern), "%s/*", argc == 2 ? argv[1] : "");
    if (argc != 2 || glob(pattern, 0, NULL, &inputs)) {
        fprintf(stderr, "usage: %s DIRECTORY, which must hold at least one input\n", argv[0]);
        return 2;
    }
    int status = 0;
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        fprintf(stderr, "%s\n", inputs.gl_pathv[i]);
        if (replay(inputs.gl_pathv[i]))
            status = 1;
    }
    globfree(&inputs);
    return status;
}

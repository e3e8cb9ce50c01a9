/*
 * usage: come_and_go mappings COUNT
 *        come_and_go libraries FILE...
 * Makes and drops executable mappings, each at a lower address than the last; or opens and closes
 * libraries, and calls `run` of the last.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static int map_and_drop(size_t count)
{
    size_t page = (size_t)getpagesize();
    char *area = mmap(NULL, 2 * count * page, PROT_NONE, ANONYMOUS, -1, 0);

    if (area == MAP_FAILED)
        return 1;
    munmap(area, 2 * count * page);
    while (count--) {
        char *code = mmap(area + 2 * count * page, page, PROT_READ | PROT_EXEC, ANONYMOUS, -1, 0);

        if (code == MAP_FAILED || munmap(code, page))
            return 1;
    }
    burn_ms(50);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    if (strcmp(argv[1], "mappings") == 0)
        return map_and_drop(strtoul(argv[2], NULL, 10));
    for (int i = 2; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);

        if (!library)
            return 1;
        if (i == argc - 1)
            ((void (*)(long))dlsym(library, "run"))(50);
        dlclose(library);
    }
    return 0;
}

/*
 * Linked into a 32-bit workload, whose vDSO can be read only while it is still there. Waits until
 * the recorder, its parent, has opened the C library, which it learns of after the vDSO.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_PAUSE_US 8000000

static bool parent_has_mapped(const char *file)
{
    char line[PATH_MAX];
    bool found = false;

    snprintf(line, sizeof(line), "/proc/%d/maps", getppid());
    FILE *maps = fopen(line, "r");
    while (maps && !found && fgets(line, sizeof(line), maps))
        found = strstr(line, file);
    if (maps)
        fclose(maps);
    return found;
}

__attribute__((destructor)) static void linger(void)
{
    char libc[PATH_MAX];
    Dl_info info;

    if (!dladdr(stdin, &info) || !realpath(info.dli_fname, libc))
        return;
    for (useconds_t pause = 50000; pause < LONGEST_PAUSE_US && !parent_has_mapped(libc); pause *= 2)
        usleep(pause);
}

/* usage: map_inside FILE OFFSET SIZE ENTRY. Maps a library that lies in FILE, and calls into it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../workload.h"

#ifdef LIBRARY
KEEP static void hidden(void)
{
    spin(100000);
}

void entry(void);
void entry(void)
{
    hidden();
    NO_TAIL_CALL();
}
#else
int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;

    long entry = atol(argv[4]);
    char *base = mmap(NULL, (size_t)atol(argv[3]), PROT_READ, MAP_PRIVATE, open(argv[1], O_RDONLY),
                      atol(argv[2]));
    mprotect(base + (entry & -4096), 4096, PROT_READ | PROT_EXEC);
    REPEAT_FOR(100)
        ((void (*)(void))(base + entry))();
    return 0;
}
#endif

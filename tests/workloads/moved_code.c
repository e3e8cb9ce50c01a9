/* Runs a copy of its own code that mremap has moved, which the kernel does not announce. */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

#define FILE_BYTES (1 << 20)

extern const char __executable_start[]; /* NOLINT(bugprone-reserved-identifier): the linker's */

KEEP static void moved_work(void)
{
    spin(100000);
}

int main(void)
{
    int file = open("/proc/self/exe", O_RDONLY);
    void *first = mmap(NULL, FILE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    void *room = mmap(NULL, FILE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *moved = mremap(first, FILE_BYTES, FILE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, room);
    uintptr_t offset = (uintptr_t)moved_work - (uintptr_t)__executable_start;
    void (*work)(void) = (void (*)(void))((uintptr_t)moved + offset);

    if (moved == MAP_FAILED)
        return 1;
    while (thread_cpu_us() < 700000)
        work();
    return 0;
}

/*
 * usage: moved_text fixed|mremap|other MILLISECONDS
 * Moves the code of outer > inner onto anonymous memory at its own address, as programs do to get
 * huge pages, says "ready", and runs it. With `other` it puts different code there.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "../workload.h"

#define MOVED KEEP __attribute__((section("moved")))

extern char __start_moved[], __stop_moved[];

MOVED __attribute__((aligned(4096))) static void inner(void)
{
    spin(100000);
}

MOVED static void outer(void)
{
    inner();
    NO_TAIL_CALL();
}

__asm__(".pushsection moved, 9, \"ax\"\n.fill 8192, 1, 0x90\n.balign 4096\n.popsection");

int main(int argc, char **argv)
{
    const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t size = (size_t)(__stop_moved - __start_moved);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, anonymous, -1, 0);

    if (argc != 3)
        return 2;
    memcpy(copy, __start_moved, size);
    if (strcmp(argv[1], "other") == 0)
        memset(copy + 1024, 0x55, size - 1024);
    if (strcmp(argv[1], "mremap") == 0) {
        mprotect(copy, size, PROT_READ | PROT_EXEC);
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, __start_moved);
    } else {
        if (mmap(__start_moved, size, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0) ==
            MAP_FAILED)
            return 1;
        memcpy(__start_moved, copy, size);
        mprotect(__start_moved, size, PROT_READ | PROT_EXEC);
    }
    puts("ready");
    fflush(stdout);
    REPEAT_FOR(atol(argv[2]))
        outer();
    return 0;
}

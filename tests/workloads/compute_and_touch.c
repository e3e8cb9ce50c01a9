/* usage: compute_and_touch PAGES. The time goes to compute; touch takes one fault for each page. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

KEEP static void compute(void)
{
    burn_ms(300);
}

KEEP static void touch(volatile char *memory, size_t size, size_t page)
{
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
}

int main(int argc, char **argv)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = page * (argc > 1 ? strtoul(argv[1], NULL, 10) : 1000);
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return 1;
    madvise(memory, size, MADV_NOHUGEPAGE);
    compute();
    touch(memory, size, page);
    return 0;
}

/*
 * usage: own_fibers zero|poison|code|misdescribed. For x86-64.
 * Runs fiber_main > work on a stack made by hand, with that kind of return address at its base, as
 * fiber libraries do. `misdescribed` is no fiber: its unwind table leads to a 0 in its own frame.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

void misdescribed(void (*function)(void));
__asm__(".text\n.type misdescribed, @function\nmisdescribed:\n.cfi_startproc\n"
        "push $0\npush $0\n.cfi_adjust_cfa_offset 8\npush $0\ncall *%rdi\nadd $24, %rsp\nret\n"
        ".cfi_endproc\n.size misdescribed, . - misdescribed");

KEEP static void work(void)
{
    burn_ms(80);
}

KEEP static void fiber_main(void)
{
    work();
    exit(0);
}

__attribute__((aligned(256))) KEEP static void fiber_returned(void)
{
    __builtin_trap();
}

int main(int argc, char **argv)
{
    static uintptr_t stack[8192] __attribute__((aligned(16)));
    uintptr_t *base = &stack[8191 - 128];

    if (argc < 2)
        return 2;
    if (!strcmp(argv[1], "misdescribed")) {
        misdescribed(work);
        return 0;
    }
    memset(stack, 0, sizeof(stack));
    if (!strcmp(argv[1], "poison"))
        *base = 0xdeaddeaddeaddead;
    if (!strcmp(argv[1], "code"))
        *base = (uintptr_t)fiber_returned;
    __asm__ volatile("mov %0, %%rsp\njmp *%1" : : "r"(base), "r"(fiber_main) : "memory");
}

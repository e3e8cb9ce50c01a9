/* For x86-64: frames whose unwind tables are out of step, and assembly that has none. */
#include <string.h>

#include "../workload.h"

static volatile long sink;

long as_older_gcc(long (*callee)(size_t, int));
long calls_unaligned(void);

__asm__(".text\n"
        /* GCC 8 and earlier describe the saved bp one instruction before they set bp. */
        "as_older_gcc:\n"
        ".cfi_startproc\n"
        "lea 8(%rsp), %r10; .cfi_def_cfa %r10, 0\n"
        "and $-32, %rsp; push -8(%r10)\n"
        "push %rbp; .cfi_escape 0x10, 6, 2, 0x76, 0\n"
        "mov %rsp, %rbp\n"
        "push %r10; .cfi_escape 0x0f, 3, 0x76, 0x78, 6\n"
        "push %rax; mov %rdi, %rax; mov $8, %edi; xor %esi, %esi; call *%rax; pop %rcx\n"
        "pop %r10; .cfi_def_cfa %r10, 0\n"
        "pop %rbp\n"
        "lea -8(%r10), %rsp; .cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"

        /* Video codecs call their own subroutines without aligning the stack first. */
        ".balign 16\n"
        "subroutine: mov $20, %ecx\n"
        "1: add %rcx, %rax; dec %ecx; jnz 1b; ret\n"
        ".balign 16\n"
        "twice: call subroutine; inc %rax; call subroutine; inc %rax; ret\n"
        ".balign 16\n"
        "calls_unaligned: xor %eax, %eax; call twice; inc %rax; ret\n"
        ".balign 16\n");

/* GCC's table for this says that bp is saved at bp, even once the epilogue has popped it. */
/* NOLINTNEXTLINE(misc-no-recursion): a wrong bp skips a caller only among such frames */
KEEP static long realigns(size_t size, int depth)
{
    _Alignas(64) char aligned[64] = {1};
    char varying[size];

    memset(varying, 1, size);
    __asm__ volatile("" : : "r"(aligned), "r"(varying) : "memory");
    if (depth > 1)
        sink = realigns(size, depth - 1);
    else
        sink = depth ? as_older_gcc(realigns) : calls_unaligned();
    return aligned[0] + varying[0];
}

int main(void)
{
    for (int round = 0; round < 10; round++)
        sink = realigns(40, 3);
    return 0;
}

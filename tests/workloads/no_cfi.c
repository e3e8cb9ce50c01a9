/*
 * usage: no_cfi CASE [jit]. For x86-64. main > enter > code without CFI, which either loops or
 * calls back > work. That code is assembly in the program, or a copy of it in anonymous memory.
 */
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define FUNCTION(name, body)                                                             \
    __asm__(".text\n.globl " #name ", " #name "_end\n.type " #name ", @function\n" #name \
            ":\n" body "\n" #name "_end:\n.size " #name ", . - " #name);                 \
    extern const char(name)[], name##_end[]

#define LOOP "mov $1000000, %ecx\n1: dec %ecx\njnz 1b\n"

FUNCTION(framed, "push %rbp\nmov %rsp, %rbp\nsub $32, %rsp\ncall *%rdi\nleave\nret");
FUNCTION(framed_leaf, "push %rbp\nmov %rsp, %rbp\npush $0\n" LOOP "leave\nret");
FUNCTION(bare_leaf, LOOP "ret");
FUNCTION(unframed, "push %rbx\npush %rbp\nsub $40, %rsp\nmov $1, %ebp\ncall *%rdi\n"
                   "add $40, %rsp\npop %rbp\npop %rbx\nret");
FUNCTION(unframed_leaf, "push %rbx\npush %r12\n" LOOP "pop %r12\npop %rbx\nret");

/* As OpenBLAS's kernels do: the old stack pointer is in a register, or in the new frame. */
#define MOVE_STACK "sub $0x80, %rsp\nand $-256, %rsp\nmovq $0, (%rsp)\n"
#define SKIPPED_CODE "test %rsp, %rsp\njnz 2f\n.rept 40000\ninc %rdx\n.endr\n2:\n"
FUNCTION(moved_leaf,
         "sub $24, %rsp\nmov %rbx, (%rsp)\nmov %rsp, %rbx\n" MOVE_STACK LOOP SKIPPED_CODE
         "mov %rbx, %rsp\nmov (%rsp), %rbx\nadd $24, %rsp\nret");
FUNCTION(moved, "mov %rsp, %rax\npush %rbp\nsub $64, %rsp\nand $-256, %rsp\nmov %rax, 16(%rsp)\n"
                "xor %ebp, %ebp\ncall *%rdi\nmov 16(%rsp), %rsi\nmov -8(%rsi), %rbp\n"
                "lea (%rsi), %rsp\nret");

/* These two have CFI, which finds the caller through a place that a sample does not vouch for. */
#define REALIGN                                                    \
    ".cfi_startproc\nmov %rsp, %rax\n.cfi_def_cfa_register %rax\n" \
    "sub $64, %rsp\nand $-256, %rsp\n"
#define RESTORE "mov %rax, %rsp\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc\n"
#define CFA_THROUGH_RED_ZONE ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
FUNCTION(red_zone_leaf, REALIGN
         "movq $0, (%rsp)\nmov %rax, 8(%rsp)\nmov %rax, -8(%rsp)\n" CFA_THROUGH_RED_ZONE LOOP
             RESTORE);
FUNCTION(scratch_leaf, REALIGN "call bare_leaf\n" RESTORE);

KEEP static void work(void)
{
    spin(500000);
}

KEEP static void back(void)
{
    work();
    NO_TAIL_CALL();
}

KEEP static void enter(const void *code)
{
    REPEAT_FOR(80)
        ((void (*)(void (*)(void)))code)(back);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name, *start, *end;
    } cases[] = {{"framed", framed, framed_end},
                 {"framed_leaf", framed_leaf, framed_leaf_end},
                 {"bare_leaf", bare_leaf, bare_leaf_end},
                 {"unframed", unframed, unframed_end},
                 {"unframed_leaf", unframed_leaf, unframed_leaf_end},
                 {"moved_leaf", moved_leaf, moved_leaf_end},
                 {"moved", moved, moved_end},
                 {"red_zone_leaf", red_zone_leaf, red_zone_leaf_end},
                 {"scratch_leaf", scratch_leaf, scratch_leaf_end}};
    void *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(cases[0]); i++)
        if (!strcmp(argv[1], cases[i].name))
            enter(argc > 2 ? memcpy(memory, cases[i].start, (size_t)(cases[i].end - cases[i].start))
                           : cases[i].start);
    return 0;
}

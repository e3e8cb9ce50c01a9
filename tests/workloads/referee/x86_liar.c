/*
 * usage: x86_liar ROUNDS
 * Runs main > hidden > liar. The unwind table of liar is false, and leads straight to main. No
 * unwinder that reads tables can know better, so a referee must find these stacks false.
 */
#include <stdlib.h>

void hidden(long rounds);

__asm__(".text\n"
        ".type liar, @function\n"
        "liar:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 24\n"
        "1:  dec %rdi\n"
        "    jnz 1b\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size liar, . - liar\n"
        ".globl hidden\n"
        ".type hidden, @function\n"
        "hidden:\n"
        "    .cfi_startproc\n"
        "    push %rax\n"
        "    .cfi_def_cfa_offset 16\n"
        "    call liar\n"
        "    pop %rax\n"
        "    .cfi_def_cfa_offset 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size hidden, . - hidden\n");

int main(int argc, char **argv)
{
    hidden(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    return 0;
}

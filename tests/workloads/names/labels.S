/*
 * Functions without .size, each followed by code that must not get its name. The tests find that
 * code by the symbols that start with "hidden", and then remove those.
 */
#if defined(__x86_64__)
#define RETURN ret
#define JUMP jmp
#define JUMP_IF_ZERO jz
#define JUMP_INDIRECTLY jmp *%rax
#define RETURN_IF_ZERO
#elif defined(__aarch64__)
#define RETURN ret
#define JUMP b
#define JUMP_IF_ZERO b.eq
#define JUMP_INDIRECTLY br x0
#define RETURN_IF_ZERO
#else
#define RETURN bx lr
#define JUMP b
#define JUMP_IF_ZERO beq
#define JUMP_INDIRECTLY bx r0
#define RETURN_IF_ZERO it eq; bxeq lr
    .syntax unified
#endif
#define FUNCTION(name) .globl name; .type name, %function; name
#define FILLER .rept 24; nop; .endr

    .text
FUNCTION(two_exits):
    JUMP_IF_ZERO two_exits.late
    RETURN_IF_ZERO
    FILLER
    RETURN
two_exits.late:
    JUMP 2f
1:  nop
2:  JUMP_IF_ZERO 1b
    RETURN
hidden_after_return:
    FILLER
    RETURN

FUNCTION(tail_call):
    nop
    JUMP hidden_after_return
hidden_after_jump:
    FILLER
    RETURN

FUNCTION(falls_through):
    nop
hidden_with_unwind_range:
    .cfi_startproc
    FILLER
    RETURN
    .cfi_endproc

FUNCTION(dispatch):
    JUMP_INDIRECTLY
hidden_cases:
    FILLER
    RETURN

FUNCTION(last):
    RETURN

    .section .note.GNU-stack, "", %progbits

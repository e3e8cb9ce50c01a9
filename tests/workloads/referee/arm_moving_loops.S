/*
 * For 32-bit ARM: loops that move sp, as in OpenSSL's hashes for cores without NEON. Return
 * addresses lie where a rule that counts only one round would look for them.
 */
    .syntax unified
    .text

#include "arm_function.inc"

.macro rounds
    .rept 12
    add r0, r0, r1
    eor r1, r1, r0, ror #7
    .endr
.endm

.macro routines set
/* Lowers sp each time round. */
function grows_in_loop_\set
    push {r4, lr}
    mov r4, #4
1:  push {r2, r3}
    rounds
    subs r4, r4, #1
    bne 1b
    add sp, sp, #32
    pop {r4, pc}

/* Runs one loop twice, the second time with a lower sp. */
function shares_loop_\set
    push {r4, lr}
    mov r4, #2
1:  rounds
    subs r4, r4, #1
    beq 2f
    sub sp, sp, #8
    b 1b
2:  add sp, sp, #8
    pop {r4, pc}

/* With a frame pointer, its callers are known throughout. */
function grows_below_frame_pointer_\set
    push {r4, r7, r11, lr}
    mov r7, sp
    mov r4, #4
1:  push {r2, r3}
    .rept 16
    rounds
    .endr
    subs r4, r4, #1
    bne 1b
    mov sp, r7
    pop {r4, r7, r11, pc}

function calls_loops_\set
    push {r4, lr}
    sub sp, sp, #8
    str lr, [sp, #4]
    bl shares_loop_\set
    add sp, sp, #8
    mov r3, lr
    bl grows_in_loop_\set
    bl grows_below_frame_pointer_\set
    pop {r4, pc}
.endm

    .arm
    routines arm
    .thumb
    routines thumb

    .global main
function main
    push {r4, lr}
    bl calls_loops_arm
    bl calls_loops_thumb
    movs r0, #0
    pop {r4, pc}

    .section .note.GNU-stack, "", %progbits

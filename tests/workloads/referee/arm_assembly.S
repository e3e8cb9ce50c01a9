/* For 32-bit ARM: the liberties that hand-written cryptography takes with the stack. */
    .syntax unified
    .fpu neon
    .text

#include "arm_function.inc"

.macro rounds
    .rept 12
    veor q0, q0, q1
    add r0, r0, r1
    vshr.u64 q2, q0, #19
    vadd.i64 d29, d29, d30
    .endr
.endm

.macro routines set
/* Aligns its stack, and keeps the old sp in the frame. */
function saves_sp_in_frame_\set
    push {r4-r12, lr}
    mov r12, sp
    sub r11, sp, #80
    bic r11, r11, #15
    mov sp, r11
    str r12, [sp, #76]
    mov r12, #0
    mov r4, #3
1:  rounds
    subs r4, r4, #1
    bne 1b
    ldr sp, [sp, #76]
    pop {r4-r12, pc}

/* Keeps the old sp in lr, and restores it under a condition well before it leaves the loop. */
function saves_sp_in_lr_\set
    push {r4-r12, lr}
    mov lr, sp
    sub r12, sp, #64
    bic r12, r12, #15
    mov sp, r12
    mov r4, #3
1:  rounds
    subs r4, r4, #1
    it eq
    moveq sp, lr
    add r5, r5, r6
    add r6, r6, r7
    bne 1b
    pop {r4-r12, pc}

/* Changes registers that a function must preserve. */
function clobbers_\set
    mov r4, #1
    rounds
    mov r5, #2
    bx lr

/* Has no frame, and keeps its return address in its caller's. */
function borrows_frame_\set
    str lr, [sp, #8]
    mov lr, #0
    rounds
    mov r6, #3
    ldr pc, [sp, #8]

/* Keeps its frame pointer in a scratch register, which its subroutines leave alone. */
function saves_sp_in_r3_\set
    push {r4-r10, lr}
    mov r3, sp
    and r1, r1, #0x70
    sub r12, sp, r1
    sub r12, r12, #16
    mov sp, r12
    bl clobbers_\set
    bl borrows_frame_\set
    rounds
    mov sp, r3
    pop {r4-r10, pc}
.endm

    .arm
    routines arm
    .thumb
    routines thumb

    .global main
function main
    push {r4, lr}
    .irp set, arm, thumb
    bl saves_sp_in_frame_\set
    bl saves_sp_in_lr_\set
    bl saves_sp_in_r3_\set
    .endr
    bl ends_in_stub
    movs r0, #0
    pop {r4, pc}

/* A jump from Thumb enters the PLT's stub through a bx pc. */
function ends_in_stub
    b.w getppid

    .section .note.GNU-stack, "", %progbits

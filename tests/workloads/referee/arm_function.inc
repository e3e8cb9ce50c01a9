/* Begins a function, in whichever instruction set is current. */
.macro function name
    .balign 16
    .type \name, %function
\name:
.endm

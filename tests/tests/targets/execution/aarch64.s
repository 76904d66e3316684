// Reads states from standard input, runs each one's case, and writes the states that result.
// The cases leave x16 and x17 alone.

.macro each_register move
    .irp n, 0, 1, 2, 3, 4, 10, 11
        \move x\n, [x16, 8 * \n]
    .endr
    .irp n, 0, 1, 2, 3
        \move q\n, [x16, VECTORS + 32 * \n]
    .endr
.endm

.macro transfer call, file
    mov x8, \call
    mov x0, \file
    ldr x1, =state
    mov x2, BYTES
    svc 0
.endm

.globl _start, finish
finish:
    each_register str
    mov x17, sp
    str x17, [x16, 8 * 31]
    transfer 64, 1
_start:
    transfer 63, 0
    cmp x0, 0
    b.le exit
    ldr x16, =state
    ldr x17, [x16, 8 * 31]
    mov sp, x17
    ldr x0, [x16, VECTORS - 8]
    ldr x17, =cases
    ldr x17, [x17, x0, lsl 3]
    each_register ldr
    br x17
exit:
    mov x8, 93
    mov x0, 0
    svc 0

# Reads states from standard input, runs each one's case, and writes the states that result.

.macro each_register action
    .set place, 0
    .irp reg, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15
        \action mov, %\reg
        .set place, place + 8
    .endr
    .set place, VECTORS
    .irp reg, ymm0, ymm1, ymm2, ymm3
        \action vmovups, %\reg
        .set place, place + 32
    .endr
.endm

.macro load move, reg
    \move state + place, \reg
.endm

.macro save move, reg
    \move \reg, state + place
.endm

.macro transfer call, file
    mov $\call, %eax
    mov $\file, %edi
    mov $state, %esi
    mov $BYTES, %edx
    syscall
.endm

.globl _start, finish
finish:
    each_register save
    transfer 1, 1
_start:
    transfer 0, 0
    test %rax, %rax
    jle exit
    mov state + VECTORS - 8, %rax
    mov cases(, %rax, 8), %rax
    mov %rax, next
    each_register load
    jmp *next
exit:
    mov $60, %eax
    xor %edi, %edi
    syscall

.comm next, 8

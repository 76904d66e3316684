/* A separate unit, so that nothing here is inlined into a program. Where it can, it
   also stands in for the C library, which debuggers are slow to read. */
#include "judge.h"

volatile i64 input = 0x1234567887654321, output;
i64 table[16] = {3,  -1,  77,     1L << 40, -300, 9,  65535, 128,
                 12, 255, -70000, 1L << 31, 5,    41, -128,  1000};

void change(void *integer) { *(u8 *)integer += 37; }

#ifdef REFERENCE
static void destroy_scratch(void) {}
void stop(void) {}
#else
#ifdef __x86_64__
#define SET(r) __asm__ volatile("movabs $0x5a5b5c5d5e5f6a6b, %%" #r ::: #r);
#define SET_VECTOR(n) __asm__ volatile("pcmpeqd %%xmm" #n ", %%xmm" #n ::: "xmm" #n);
#define SCRATCH(X) X(rax) X(rcx) X(rdx) X(rsi) X(rdi) X(r8) X(r9) X(r10) X(r11)
#define PRESERVED(X) X(rbx) X(rbp) X(r12) X(r13) X(r14) X(r15)
#define VECTORS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define START ".globl _start\n_start: call main\n mov %eax, %edi\n mov $60, %eax\n syscall"
#else
#define SET(n) __asm__ volatile("mov x" #n ", 0x6666666666666666" ::: "x" #n);
#define SET_VECTOR(n) __asm__ volatile("movi v" #n ".16b, 0x5b" ::: "v" #n);
#define SCRATCH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18)
#define PRESERVED(X) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28)
#define VECTORS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
#define START ".globl _start\n_start: bl main\n mov x8, 93\n svc 0"
#endif

INLINE void destroy_scratch(void) { SCRATCH(SET) VECTORS(SET_VECTOR) }

NOINLINE void stopped(void) { __asm__ volatile("" ::: "memory"); }

void stop(void) {
  /* Overwrites what a frame that left by a tail call had on the stack. */
  volatile i64 stack[32];
  for (int n = 0; n < 32; n++)
    stack[n] = 0x7171717171717171;
  destroy_scratch();
  PRESERVED(SET)
  stopped();
  (void)stack[0];
}
#endif

#if !__STDC_HOSTED__
__asm__(START);

void *memcpy(void *to, const void *from, u64 size) {
  while (size--)
    ((u8 *)to)[size] = ((const u8 *)from)[size];
  return to;
}

void *memset(void *to, int byte, u64 size) {
  while (size--)
    ((u8 *)to)[size] = byte;
  return to;
}
#endif

i64 opaque(i64 value) {
  destroy_scratch();
  u64 mixed = ((u64)value + 1) * 0x9e3779b97f4a7c15;
  /* Both small values and ones that fill the register, of both signs. */
  return (i64)mixed >> (mixed >> 20 & 1 ? 0 : 52);
}

#if !__STDC_HOSTED__
/* For csmith's programs, whose output does not matter here. */
int printf(const char *format, ...) {
  (void)format;
  destroy_scratch();
  return 0;
}
#endif

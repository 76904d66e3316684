/* Put before each case. */
#include "judge.h"

/* Debug information can name a symbol only if the linker settles its address. */
extern i64 table[16] __attribute__((visibility("hidden")));

/* A stop that is not a tail call. */
#define STOP(function, variables)                                              \
  FACTS_AT(__LINE__, function, stop, variables)                                \
  stop();                                                                      \
  output = 0;

/* Leaves no value in a general register. */
#ifdef __x86_64__
#define SPILL_EVERYTHING()                                                     \
  __asm__ volatile("" ::: "rax", "rcx", "rdx", "rbx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" FRAME_POINTER)
#ifndef __OPTIMIZE__
#define FRAME_POINTER
#else
#define FRAME_POINTER , "rbp"
#endif
#else
#define NINE(t) "x" #t "0", "x" #t "1", "x" #t "2", "x" #t "3", "x" #t "4", "x" #t "5", "x" #t "6", "x" #t "7", "x" #t "8"
#define SPILL_EVERYTHING() __asm__ volatile("" ::: NINE(), "x9", NINE(1), "x19", NINE(2), "x30")
#endif

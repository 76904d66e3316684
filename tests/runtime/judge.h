/* What generated programs and cases share with their runtime. */
#pragma once

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef i64 *slot;

#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

#ifdef __cplusplus
extern "C" {
#endif
extern volatile i64 input, output;
extern i64 table[16];

/* Destroys every register that it may, then reaches the debugger's breakpoint. */
void stop(void);
/* A fixed function of its argument, which the compiler cannot see. */
i64 opaque(i64);
/* Changes the first byte of an integer. */
void change(void *);
#ifdef __cplusplus
}
#endif

/* States the variables' values at the call on the next line. */
#define FACTS(function, callee, variables) FACTS_AT(__LINE__ + 1, function, callee, variables)

#ifdef REFERENCE
int printf(const char *, ...);
#define FACTS_AT(line, function, callee, variables)                            \
  printf(#function " " #callee " %d", line);                                   \
  variables printf("\n");
#define INTEGER(v) printf((v) < 0 ? " %s=%ld" : " %s=%lu", #v, (i64)(v));
#define DOUBLE(v) printf(" %s=%.17g", #v, v);
#define FLOAT DOUBLE
#define POINTER(v) printf(" %s=table+%ld", #v, ((v) - table) * 8);
#else
#define FACTS_AT(line, function, callee, variables)
#endif

/* What the execution check's programs share with their runtime. */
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

extern volatile i64 input, output;
extern i64 table[16];

/* Destroys every register that it may, then reaches the debugger's breakpoint. */
void stop(void);
/* A fixed function of its argument, which the compiler cannot see. */
i64 opaque(i64);
/* Changes the first byte of an integer. */
void change(void *);

#ifdef REFERENCE
int printf(const char *, ...);
#define FACTS(function, callee, variables)                                     \
  printf(#function " " #callee);                                               \
  variables printf("\n");
#define INTEGER(v) printf(" %s=i%lu:%lu", #v, sizeof(v) * 8, (u64)(v));
#define FLOAT(v) printf(" %s=f:%.9g", #v, v);
#define DOUBLE(v) printf(" %s=d:%.17g", #v, v);
#define POINTER(v) printf(" %s=p:%ld", #v, ((v) - table) * 8);
#else
#define FACTS(function, callee, variables)
#endif

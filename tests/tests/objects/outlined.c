// The outliner takes the same code out of each function, with the assignments and a call in it.
#ifdef NAME
__attribute__((noinline)) long NAME(long kept) {
  int step = 1;
  long made = (kept * 77 ^ in) + (in >> 1) * 91;
  step = 2;
  out = made;
  stop();
  step = 3;
  use(__COUNTER__ + 10);
  stop();
  use(__COUNTER__ + 10);
  return kept + made;
}
#undef NAME
#else
volatile long in = 4, out;

__attribute__((noinline)) void stop(void) { __asm__ volatile("" ::: "memory"); }
__attribute__((noinline)) void use(long number) { out = number; }

#define NAME first
#include "outlined.c"
#define NAME second
#include "outlined.c"
#define NAME third
#include "outlined.c"

int main(void) { return first(in) + second(in) + third(in) == 0; }
#endif

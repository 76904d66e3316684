// At `stop`, each variable that the tests read needs a different part of the object's DWARF.
#include <string.h>

#define NOINLINE __attribute__((noinline))
// Overwrites the argument registers, so that only entry values are left.
#ifdef __x86_64__
#define DROP_ARGUMENTS() __asm__ volatile("" ::: "rdi", "rsi", "rdx", "xmm0")
#else
#define DROP_ARGUMENTS() __asm__ volatile("" ::: "x0", "x1", "x2", "v0")
#endif

struct pair {
  long first, second;
};

volatile long in = 5, out;
__thread int per_thread = 41;
static const char greeting[] = "hello";
char buffer[64];

NOINLINE void stop(void) { __asm__ volatile("" ::: "memory"); }

NOINLINE void leaf(int number, const char *text) {
  out = number;
  out = (long)text;
  DROP_ARGUMENTS();
  struct pair pair = {in, in + 2};
  long kept = in * 3;
  const int limit = -9;
  per_thread++;
  memset(buffer, 7, in);
again:
  stop();
  if (in == limit)
    goto again;
  out = kept;
  out = pair.first;
  out = pair.second;
}

NOINLINE void relay(void) {
  out = 1;
  leaf(-77, greeting);
}

int main(void) {
  relay();
  return 0;
}

// At `stop`, each pointer holds an address that the linker or the loader has a say in.
#include <string.h>

#define NOINLINE __attribute__((noinline))

extern volatile long out;
void stop(void), use(long *, const char *);

#ifdef OTHER
volatile long out;
NOINLINE void stop(void) { __asm__ volatile("" ::: "memory"); }
void hook(void) { out = 2; }
void use(long *number, const char *text) {}
#else
// Only a function that is collected uses this, and nothing defines it.
extern __attribute__((visibility("hidden"))) char nowhere[];
void consume(const char *);
void unused(void) { consume(nowhere); out = 0; }

static NOINLINE void quiet(void) { out = 1; }
void hook(void) __attribute__((weak, alias("quiet")));

NOINLINE void first_twin(void) { out = 7; }
NOINLINE void second_twin(void) { out = 7; }
int inlined(int number) { return number + 3; }

static size_t count(const char *text) { return text[0]; }
static void *choose(void) { return count; }
size_t chosen(const char *) __attribute__((ifunc("choose")));

long table[4];

int main(int argc, char **argv) {
  void (*aliased)(void) = quiet, (*folded)(void) = second_twin;
  int (*collected)(int) = inlined;
  size_t (*library)(const char *) = strlen, (*resolved)(const char *) = chosen;
  long *kept = table;
  const char *text = "kept text";
  use(kept, text);
  first_twin();
  aliased();
  folded();
  out = collected(argc) + library(argv[0]) + resolved(argv[0]);
  stop();
  return 0;
}
#endif

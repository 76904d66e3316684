// The outliner takes the same code out of each function, with the assignments and a call in it.
#define NOINLINE __attribute__((noinline))

volatile long in = 4, out;

NOINLINE void stop(void) { __asm__ volatile("" ::: "memory"); }
NOINLINE void use(long number) { out = number; }

#define FUNCTION(name, last)                                                                       \
  NOINLINE long name(long kept) {                                                                  \
    int step = 1;                                                                                  \
    long made = (kept * 77 ^ in) + (in >> 1) * 91;                                                 \
    step = 2;                                                                                      \
    out = made;                                                                                    \
    stop();                                                                                        \
    step = 3;                                                                                      \
    use(last);                                                                                     \
    in = last + 1;                                                                                 \
    stop();                                                                                        \
    in = last + 2;                                                                                 \
    return kept + made * last;                                                                     \
  }

FUNCTION(first, 11)
FUNCTION(second, 13)
FUNCTION(third, 19)
FUNCTION(fourth, 23)

int main(void) { return first(in) + second(in) + third(in) + fourth(in) == 0; }

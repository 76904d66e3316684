#include "work.h"

/* At `stop`, no register or slot holds `scaled`, but `seed` is in a preserved register. */
int work(int seed) {
  int scaled = seed * 3 + 1;
  use(scaled);
  stop();
  return seed;
}

/* An array whose address escapes, and branches that can go into sections of their own. */
int gather(int count) {
  int values[4] = {count, 1, 2, 3};
  for (int i = 0; i < count; i++) {
    if (values[i & 3] < 0)
      goto done;
    keep(values);
  }
  use(count);
done:
  return values[1];
}

/* Enough repetition for the outliner. */
#define MIX(name, last)                                                                            \
  unsigned name(unsigned a, unsigned b, unsigned c) {                                              \
    unsigned mixed = ((a * b + c) ^ (a >> 3) ^ (c << 7)) * (b - a) + (c | 9) * (a & 77);           \
    return mixed last;                                                                             \
  }
MIX(first, >> 1)
MIX(second, >> 2)
MIX(third, >> 3)
MIX(fourth, >> 4)

// Exceptions, a jump table, inline assembly, vectors, inlining and a shared stack slot.
using Four = int __attribute__((vector_size(16)));
struct Guard {
  ~Guard();
};
void use(void *);
long get(long);

static inline long twice(long n) {
  long sum = n + get(n);
  return sum;
}

void shared() {
  {
    volatile char first[32];
    use((void *)first);
  }
  {
    volatile char second[32];
    use((void *)second);
  }
}

long route(long n, Four *out) {
  Guard guard;
  *out += Four{1, 2, 3, 4};
  asm volatile("" : "+r"(n) : : "memory");
  if (__builtin_expect(n == 0, 0))
    return get(11);
  switch (n) {
  case 1:
    return twice(n);
  case 2:
    return twice(7) + 1;
  case 3:
    return get(3) * 5;
  case 4:
    return get(9) ^ 3;
  case 5:
    return get(1) - 8;
  }
  return n;
}

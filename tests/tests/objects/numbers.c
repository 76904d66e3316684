// The caller and the callee are compiled apart. At `stop`, only entry values are left.
#define NOINLINE __attribute__((noinline))
#ifdef __x86_64__
#define DROP_ARGUMENTS() __asm__ volatile("xorps %%xmm0, %%xmm0; xorps %%xmm1, %%xmm1" ::: "rdi", "xmm0", "xmm1")
#else
#define DROP_ARGUMENTS() __asm__ volatile("movi d0, #0; movi d1, #0" ::: "x0", "v0", "v1")
#endif

extern volatile double out;
void stop(void), callee(float narrow, int number, double wide);

#ifdef CALLER
volatile double out;
NOINLINE void stop(void) { __asm__ volatile("" ::: "memory"); }

int main(void) {
  callee(1.5f, 4, 6.25);
  return 0;
}
#elif defined PADDED
struct weighted {
  int count;
  long double weight;
};

NOINLINE void padded(long double passed) {
  long double constant = 0.75L;
  struct weighted member = {3, 0.5L};
  stop();
  out = passed + constant + member.weight;
}

void callee(float narrow, int number, double wide) { padded(wide); out = 0; }
#else
void callee(float narrow, int number, double wide) {
  float negated = -narrow;
  double doubled = wide * 2;
  unsigned long bits;
  __builtin_memcpy(&bits, &wide, sizeof bits);
  unsigned exponent = bits >> 52;
  out = negated;
  out = doubled;
  out = exponent;
  DROP_ARGUMENTS();
  stop();
  out = 0;
}
#endif

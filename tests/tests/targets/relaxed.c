// No register holds `total` at either call of `stop`, and it changes between them.
#define NOINLINE __attribute__((noinline))

volatile long in = 8, out;

NOINLINE void stop(void) { __asm__ volatile("" ::: "memory"); }
NOINLINE void use(long number) { out = number; }

NOINLINE long price(long hours, long rate) {
  use(rate);
  use(1);
  use(2);
  long total = hours * 900;
  use(total);
  stop();
  total = hours + 5;
  use(total);
  stop();
  return hours;
}

int main(void) { return price(in, 11) != 8; }

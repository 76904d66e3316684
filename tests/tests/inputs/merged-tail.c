// Both branches end in the same code, with different assignments in the middle of it.
volatile int out, first, second;

__attribute__((noinline)) void stop(void) { out = 0; }

__attribute__((noinline)) void choose(int left) {
  int side = 0;
  if (left) {
    first = 0;
    out = 0;
    out = 0;
    side = 1;
    stop();
    out = 0;
  } else {
    second = 0;
    out = 0;
    out = 0;
    side = 2;
    stop();
    out = 0;
  }
}

int main(void) {
  choose(1);
  choose(0);
  return 0;
}

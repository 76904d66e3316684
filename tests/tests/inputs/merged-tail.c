// Both branches end in the same code, with different assignments in the middle of it.
volatile int out, first, second;
// Stores that differ in the IR keep the tails apart until they are machine code.
volatile union { long number; void *pointer; } last;

__attribute__((noinline)) void stop(void) { out = 0; }

__attribute__((noinline)) void choose(int left) {
  int side = 0;
  if (left) {
    first = 0;
    out = 0;
    out = 0;
    side = 1;
    stop();
    last.number = 0;
  } else {
    second = 0;
    out = 0;
    out = 0;
    side = 2;
    stop();
    last.pointer = 0;
  }
}

int main(void) {
  choose(1);
  choose(0);
  return 0;
}

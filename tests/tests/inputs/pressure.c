// More values live across a call in a loop than either target has preserved registers.
volatile long out, hundred = 100, turns = 2;

__attribute__((noinline)) void stop(void) { out = 0; }

#define EACH(X) \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define DECLARE(n) long v##n = hundred * n;
#define STEP(n) v##n += hundred / 100 + n;
#define USE(n) out = v##n;

int main(void) {
  EACH(DECLARE)
  for (long turn = 0; turn < turns; turn++) {
    stop();
    EACH(STEP)
  }
  EACH(USE)
  return 0;
}

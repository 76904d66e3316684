// Each call pushes arguments, which moves the stack pointer under the variable.
// only: x86_64
// shows: relay.kept = 77
volatile i64 source = 40;
NOINLINE void wide(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h) {
  output = a + b + c + d + e + f + g + h;
  if (a == 2)
    stop();
}
#define CALL(n) wide(n, 0, 0, 0, 0, 0, source, source);
NOINLINE i64 relay(void) {
  i64 kept = source;
  change(&kept);
  CALL(3) CALL(4) CALL(5) CALL(6) CALL(2) CALL(7)
  return kept;
}
int main(void) {
  output = relay();
  return 0;
}

// The call's arguments were pushed, and are gone when its landing pad runs.
// only: x86_64
// shows: guard.kept = 1000
volatile i64 source = 40;
NOINLINE void escape(void *place) { asm volatile("" ::"r"(place) : "memory"); }
NOINLINE void wide(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h) {
  output = a + b + c + d + e + f + g + h;
  if (a == 1)
    throw 1;
}
NOINLINE i64 guard(i64 n) {
  i64 kept = 1000;
  escape(&kept);
  try {
    wide(n, n, n, n, n, n, source, source);
  } catch (...) {
    stop();
    escape(&kept);
  }
  return kept;
}
int main(int count, char **) { output = guard(count); }

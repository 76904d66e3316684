// A call value describes eight bytes, so it cannot stand for a whole vector.
// right or absent: take.pair@entry[1] = 6
// right or absent: take.pair[1] = 6
// shows: take.whole = 9
// debuggers: gdb lldb
typedef long Pair __attribute__((vector_size(16)));
volatile Pair out;
NOINLINE void take(Pair pair, i64 whole) {
  out = pair;
  stop();
  out = (Pair){whole, 0};
}
int main(void) {
  take((Pair){5, 6}, input ? 9 : 8);
  return 0;
}

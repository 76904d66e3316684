// A 32-bit move clears the upper half of a 64-bit argument.
// shows: take.half
NOINLINE void take(u64 half) {
  output = half;
  STOP(take, INTEGER(half))
}
NOINLINE i64 split(i64 whole) {
  output = opaque(1);
  FACTS(split, take, INTEGER(whole))
  take((u32)whole);
  return whole;
}
int main(void) {
  FACTS(main, split, )
  output = split(input);
  return 0;
}

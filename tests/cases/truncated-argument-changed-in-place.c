// Only the lowest bit of the argument is read, so the even addend is dropped from it.
// right or absent: inner.small = 17
// shows: outer.base = 7
int five = 5;
INLINE void inner(u8 small) {
  stop();
  output = small & 1;
}
NOINLINE i64 seven(void) { return input ? 7 : 6; }
NOINLINE void outer(void) {
  i64 base = seven();
  inner((u8)((u32)base + (u32)five * 2));
  output = base;
}
int main(void) {
  outer();
  return 0;
}

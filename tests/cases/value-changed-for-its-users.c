// InstCombine drops the bits that a mask hides, and correlated value propagation rewrites a value for
// the range in which it is read. Both change the instruction that the record names.
// stock shows a wrong value
// shows: pack.word = 0x1207
// shows: wrap.hour = 2
// shows: wrap.shift = -5
NOINLINE i64 wrap(u32 elapsed, i32 zone) {
  u32 hour = elapsed % 24;
  i64 shift = zone;
  output = elapsed < 24 ? hour : 23;
  output = zone > 0 ? shift * 3 : 1;
  stop();
  output = elapsed;
  return zone;
}
NOINLINE i64 pack(i64 high, i64 low) {
  i64 word = high * 256 + low;
  output = word & 15;
  output = wrap(input + 50, input - 5);
  output = high;
  return low;
}
int main(void) {
  input = 0;
  output = pack(input + 0x12, input + 7);
  return 0;
}

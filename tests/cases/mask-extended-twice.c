// The second extension bypasses the first, whose other user reads only the low byte.
// level: exact
// stock shows a wrong value
NOINLINE void take(u8 byte) { output = byte; }
NOINLINE void mask(i64 whole, i64 other) {
  u16 masked = (u16)((u32)whole & 0xd539e6f6u);
  u32 wider = masked;
  STOP(mask, INTEGER(masked) INTEGER(wider))
  output = (u64)wider + whole;
  take((u8)(wider | (u32)other));
}
int main(void) {
  FACTS(main, mask, )
  mask(-1, 3);
  return 0;
}

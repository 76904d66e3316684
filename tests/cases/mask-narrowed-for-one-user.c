// The wide user gets a mask of its own, and the one that the record names keeps only the low byte.
// level: exact
// stock shows a wrong value
NOINLINE void take(u8 byte) { output = byte; }
NOINLINE void mask(i64 whole, i64 other) {
  u16 masked = (u16)((u32)whole & 0xd539e6f6u);
  STOP(mask, INTEGER(masked))
  output = (u64)masked + whole;
  take((u8)((u32)masked | (u32)other));
}
int main(void) {
  FACTS(main, mask, )
  mask(-1, 3);
  return 0;
}

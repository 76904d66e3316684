// The argument is a preserved register plus a scaled one that the callee destroys.
// stock shows a wrong value
NOINLINE void take(i64 offset) {
  output = offset;
  STOP(take, INTEGER(offset))
}
NOINLINE i64 locate(i64 row) {
  output = opaque(1);
  FACTS(locate, take, INTEGER(row))
  take((u64)row + (u64)input * 8);
  return row;
}
int main(void) {
  FACTS(main, locate, )
  output = locate(opaque(4));
  return 0;
}

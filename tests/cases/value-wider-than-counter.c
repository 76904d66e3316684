// Loop strength reduction keeps only a 32-bit counter, from which the sign of `wide` is lost.
// level: exact
// stock shows a wrong value
NOINLINE void count(i32 limit) {
  for (i32 round = 0; round < 2; round++) {
    i64 wide = (i64)((u64)round - 59);
    STOP(count, INTEGER(wide))
    output = (u32)limit & (u32)wide;
  }
}
int main(void) {
  FACTS(main, count, )
  count(3);
  return 0;
}

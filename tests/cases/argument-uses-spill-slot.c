// The instruction that computes the argument reads a spill slot, whose contents are not the argument.
// stock shows a wrong value
NOINLINE void take(i64 gap) {
  output = gap;
  STOP(take, INTEGER(gap))
}
NOINLINE void measure(i64 start) {
  SPILL_EVERYTHING();
  FACTS(measure, take, INTEGER(start))
  take(input - start);
  output = 0;
}
int main(void) {
  FACTS(main, measure, )
  measure(opaque(19));
  return 0;
}

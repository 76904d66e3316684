// LLVM loses the argument in both iterations, and then keeps only the first record of that.
// shows: scale.step
INLINE i64 scale(double factor, i32 step) {
  float negative = -factor;
  STOP(scale, DOUBLE(factor) INTEGER(step) FLOAT(negative))
  return (i64)factor + (i64)negative * step;
}
NOINLINE void twice(float base, i32 step) {
  for (u8 round = 0; round < 2; round++) {
    FACTS(twice, scale, INTEGER(round))
    output = scale(base - (i8)round, step);
  }
  output = (i64)base + input;
}
int main(void) {
  FACTS(main, twice, )
  twice(153.5, 7);
  return 0;
}

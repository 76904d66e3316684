// Reducing the inner loop gives the outer one a new counter, which says nothing of the inner one.
// level: exact
NOINLINE void nest(i64 limit) {
  for (u32 row = 0; row < 2 + (limit & 1); row++) {
    for (i32 column = 0; column < 2; column++) {
      u64 place = (u64)(i64)(i32)(row << 6) * 2 + 179;
      u32 seen = opaque(column);
      STOP(nest, INTEGER(row) INTEGER(column))
      output = place + (u64)column + seen;
    }
  }
}
int main(void) {
  FACTS(main, nest, )
  nest(3);
  return 0;
}

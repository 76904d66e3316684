// Strength reduction restates the inner counter by the outer loop's, which starts and steps alike.
// shows: nest.rows
NOINLINE void nest(u64 rows, u64 seed) {
  for (u8 row = 0; row < 2 + (rows & 1); row++) {
    u64 columns = seed * rows;
    for (u8 column = 0; column < 2 + (columns & 1); column++) {
      seed = opaque(row);
      STOP(nest, INTEGER(rows) INTEGER(row) INTEGER(column))
      output = (i16)((u32)row + (u32)(column + (u64)156));
      if (row & 2) break;
    }
  }
}
int main(void) {
  FACTS(main, nest, )
  nest(input | 1, 3);
  return 0;
}

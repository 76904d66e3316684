// Dead store elimination cuts the end off the first fill, so that part is not yet written at the stop.
// stock shows a wrong value
// right or absent: fill.row[9] = 0x0707070707070707
// right or absent: fill.row[1] = 0x0707070707070707
// shows: fill.tag = 4
NOINLINE void fill(i64 tag) {
  i64 row[10];
  __builtin_memset(row, 7, sizeof row);
  stop();
  __builtin_memset(row + 6, 9, 32);
  change(row);
  output = tag;
}
int main(void) {
  input = 4;
  fill(input);
  return 0;
}

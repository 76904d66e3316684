// LLVM does not track the stores to a struct that is passed on the stack.
// shows: fill.step
struct box { i64 side, a, b, c; };
NOINLINE void fill(struct box box, i64 step) {
  for (i64 left = step; left > 0; left--) {
    box.side += step;
    STOP(fill, INTEGER(box.side) INTEGER(step))
  }
  output = box.side + (&box.side)[input & 1] + step;
}
int main(void) {
  FACTS(main, fill, )
  fill((struct box){1, 2, 3, 4}, 3);
  return 0;
}

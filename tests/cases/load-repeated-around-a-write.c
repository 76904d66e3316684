// A load stands for a later one only if nothing is written in between, on any path or iteration.
// right or absent: walk.before = 5
// right or absent: walk.inside = 6
// shows: walk.chosen = 6
NOINLINE void walk(i64 *cell, int count) {
  i64 before = *cell;
  for (int i = 0; i < count; i++) {
    i64 inside = *cell;
    i64 chosen = inside > 9 ? 9 : *cell;
    if (i == 1) {
      stop();
      output = chosen + before;
    }
    *cell = inside + 1;
  }
}
int main(void) {
  table[0] = 5;
  walk(table, input ? 3 : 2);
  return 0;
}

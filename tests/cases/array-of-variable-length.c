// The array is shown from memory while a callee may read it, and not after a store to it is deleted.
// shows: kept.cells[2] = 4
// right or absent: dropped.cells[0] = 77
NOINLINE void squares(int *to, int count) {
  for (int i = 0; i < count; i++) to[i] = i * i + input - input;
}
NOINLINE void dropped(int count) {
  int cells[count];
  cells[0] = 5;
  output = cells[input - input];
  cells[0] = 77;
  stop();
  cells[0] = output = 0;
}
NOINLINE void kept(int count) {
  int cells[count + 1];
  squares(cells, count + 1);
  dropped(count);
  output = cells[1] + cells[count];
}
int main(void) {
  kept(input ? 4 : 3);
  return 0;
}

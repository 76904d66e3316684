// The callee no longer gets the pointer, so the store before the call is dead.
// right or absent: note.*cell = 11
// shows: note.n = 0
static NOINLINE void note(const i64 *cell, i64 n) {
  stop();
  output = n;
}
int main(void) {
  i64 cells[8] = {0};
  cells[input & 7] = 4;
  output = cells[input & 7];
  cells[2] = 11;
  note(&cells[2], input - input);
  return 0;
}

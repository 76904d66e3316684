// The loops are deleted, and what they changed ends as constants.
// shows: settle.rest = 4
// shows: settle.steps = 7
// shows: settle.doubled = 8
// shows: settle.power = 243
NOINLINE i64 settle(void) {
  int rest = 39, steps = 0;
  while (rest > 5) {
    rest -= 5;
    steps++;
  }
  int doubled = rest * 2;
  i64 power = 1;
  for (int i = 0; i < 5; i++) power *= 3;
  stop();
  return steps + power;
}
int main(void) {
  output = settle();
  return 0;
}

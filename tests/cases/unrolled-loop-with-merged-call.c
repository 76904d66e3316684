// The first iteration of one path and the second of the other share a call.
// shows: main.first
NOINLINE void turn(_Bool flag) {
  for (i32 round = 0; round < 2; round++) {
    if (flag) {
      output = flag;
      STOP(turn, INTEGER(round))
    }
    STOP(turn, INTEGER(round))
  }
}
int main(void) {
  _Bool first = input != input;
  FACTS(main, turn, INTEGER(first))
  turn(first);
  FACTS(main, turn, INTEGER(first))
  turn(!first);
  return first;
}

// The loop's values are lost, but the choice after it is read whole, through a conversion.
// shows: work.number = 2.5
NOINLINE void work(double number, i64 step) {
  if (opaque(step) != 0) {
    for (int turn = 0; turn < 2; turn++) {
      number = -(number + 30.125);
      output = opaque(turn);
    }
  } else {
    number -= step;
    output = 1;
  }
  stop();
  output = (i64)number;
}
int main(void) {
  work(2.5, 1);
  return 0;
}

// Both branches start with the same call, which is hoisted above what they assign.
// stock shows a wrong value
// right or absent: steer.side = 20
// shows: steer.angle = -8
NOINLINE i64 steer(i64 angle) {
  i64 side = 5;
  output = 1;
  if (angle > 0) {
    side = 10;
    stop();
    output = angle;
  } else {
    side = 20;
    stop();
    input = 2;
    input = 3;
  }
  return angle;
}
int main(void) {
  input = -8;
  output = steer(input);
  return 0;
}

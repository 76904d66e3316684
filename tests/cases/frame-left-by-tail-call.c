// gdb must rebuild the frame of `hop` to find the argument.
// shows: land.speed
NOINLINE void land(i64 speed) {
  output = speed;
  STOP(land, INTEGER(speed))
}
NOINLINE void hop(void) {
  output = 1;
  FACTS(hop, land, )
  land(55);
}
int main(void) {
  FACTS(main, hop, )
  hop();
  return 0;
}

// The caller keeps a copy of a floating-point argument across the call.
// shows: take.ratio
volatile double measured = 0.375;
NOINLINE void take(double ratio) {
  measured = ratio;
  STOP(take, DOUBLE(ratio))
}
int main(void) {
  double kept = measured;
  FACTS(main, take, DOUBLE(kept))
  take(kept);
  measured = kept + 1;
  return 0;
}

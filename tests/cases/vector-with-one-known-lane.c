// One lane is a constant, and the other comes from a call. No vector is loaded or stored here.
// right or absent: consume.pair@entry[1] = 9
// shows: scale.factor = 1.5
typedef double Pair __attribute__((vector_size(16)));
volatile double sink;
NOINLINE Pair produce(i64 n) { return (Pair){n, n}; }
NOINLINE void scale(double factor) {
  sink = factor;
  stop();
  sink = 0;
}
NOINLINE void consume(Pair pair) {
  sink = pair[0] * pair[1];
  scale(1.5);
  sink = 0;
}
int main(void) {
  input = 9;
  Pair pair = produce(input);
  pair[0] = 0.25;
  consume(pair);
  return 0;
}

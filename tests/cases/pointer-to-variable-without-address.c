// Once the callees are inlined, neither variable has an address, but a debugger can follow the pointers.
// shows: weigh.*count = 7
// shows: weigh.*second = 9
// shows: inner.both->b = 9
// shows: inner.both->a = 4
struct two {
  i64 a, b;
};
static i64 weigh(const i64 *count, const i64 *second) {
  stop();
  output = *count + 1;
  return *count * *second;
}
static i64 inner(const struct two *both, const i64 *count) { return weigh(count, &both->b) + both->a; }
NOINLINE i64 outer(void) {
  i64 n = input - input;
  i64 count = n + 7;
  struct two both = {4, n + 9};
  return inner(&both, &count);
}
int main(void) {
  output = outer();
  return 0;
}

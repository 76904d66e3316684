// The recursion becomes a loop, so the caller's argument is only that of the first round.
// right or absent: descend.depth = 2
// shows: descend.left = 0
static NOINLINE void descend(i64 depth, i64 left) {
  if (left == 0) {
    stop();
    output = 0;
    return;
  }
  output = left;
  descend(depth + 1, left - 1);
}
int main(void) {
  descend(0, input - input + 2);
  descend(5, input);
  return 0;
}

// The recursion becomes a loop, which is then deleted. The caller's argument is not the last call's.
// right or absent: walk.depth = 3
// shows: main.rounds = 3
NOINLINE void walk(i64 depth, i32 left) {
  if (left == 0) {
    stop();
    output = 0;
    return;
  }
  walk(3, left - 1);
}
int main(void) {
  i32 rounds = 3;
  input = rounds;
  walk(0, input);
  return 0;
}

// The recursion becomes a loop, where the unread parameter is no longer the one that was passed.
// shows: descend.left = 2
// right or absent: descend.depth = 13
NOINLINE void descend(i64 left, i64 depth) {
  if (left == 2) stop();
  output = left;
  if (left) descend(left - 1, depth + 1);
}
int main(void) {
  __typeof__(descend) *volatile call = descend;
  call(5, 10);
  return 0;
}

// Where `x` is 5, LLVM puts that constant into the choice that `picked` is.
// right or absent: choose.picked = 9
// shows: choose.x = 9
// stock shows a wrong value
NOINLINE i64 choose(i64 x, i64 y, i64 first) {
  i64 picked;
  if (first)
    picked = x;
  else
    picked = y;
  stop();
  return x == 5 ? picked : 0;
}
int main(void) {
  input = 9;
  output = choose(input, input + 1, input);
  return 0;
}

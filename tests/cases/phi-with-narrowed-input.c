// Only the low bits are read, so LLVM turns one input of the join into the other.
// right or absent: level.mode = 2
// right or absent: level.twice = 4
// shows: level.loud = 1
// stock shows a wrong value
NOINLINE i32 level(i32 loud, i32 quiet) {
  i32 mode = 0;
  if (loud) {
    opaque(0);
    mode = 2;
  } else if (quiet) {
    output = 1;
    mode = 1;
  }
  i32 twice = mode * 2;
  stop();
  output = loud;
  return mode & 1;
}
int main(void) {
  input = 1;
  output = level(input, input - 1);
  return 0;
}

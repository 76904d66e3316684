// The vectoriser copies the loop without its records, so the values from before it would last.
// stock shows a wrong value
// right or absent: blend.done = 512
// right or absent: blend.mixed = 6
// shows: blend.bias = 6
i32 left[512], right[512];
NOINLINE i32 blend(i32 bias) {
  i32 done = 0, mixed = 99;
  while (done != 512) {
    mixed = (left[done] ^ right[done]) + bias;
    left[done++] = mixed;
  }
  stop();
  return bias;
}
int main(void) {
  input = 6;
  output = blend(input);
  return 0;
}

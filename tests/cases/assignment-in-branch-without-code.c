// SimplifyCFG deletes a branch that only assigns, so the value from before it would last. In
// `classify` the deleted condition differs from the one that stays for a single value.
// stock shows a wrong value
// shows: clamp.limit = 255
// shows: classify.state = 3
// shows: classify.is_small = 0
NOINLINE i64 classify(u32 code) {
  int state = 1;
  int is_small = code < 0x7654321;
  output = code <= 0x7654321;
  if (code == 0x7654321) state = 3;
  stop();
  return code;
}
NOINLINE i64 clamp(i64 level) {
  i64 limit = 15;
  output = level;
  if (level & 4) limit = 255;
  output = classify(0x7654321 + input);
  return level;
}
int main(void) {
  input = 0;
  output = clamp(input + 6);
  return 0;
}

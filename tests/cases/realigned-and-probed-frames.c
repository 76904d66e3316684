// Small locals lie beyond a realignment in one frame, and beyond a probing loop in the other.
// flags: -fstack-clash-protection
// shows: aligned.near = 77
// shows: large.far = 87
// debuggers: gdb lldb
volatile i32 source = 40;
NOINLINE i32 aligned(i32 n) {
  _Alignas(4096) char buffer[64] = {0};
  i32 near = n;
  change(buffer);
  change(&near);
  stop();
  return near + n;
}
NOINLINE i32 large(i32 n) {
  char buffer[100000];
  i32 far = n + 10;
  buffer[0] = 0;
  change(buffer);
  change(&far);
  return aligned(n) + far;
}
int main(void) {
  output = large(source);
  return 0;
}

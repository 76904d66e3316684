// The first store is dead, since the callee writes the variable. Its value must not outlast the call.
// stock shows a wrong value
// right or absent: receive.length = 31
// shows: receive.port = 80
NOINLINE void fetch(i32 *length) { *length = 31; }
NOINLINE i32 receive(i32 port) {
  i32 length = -1;
  fetch(&length);
  stop();
  return length + port;
}
int main(void) {
  input = 80;
  output = receive(input);
  return 0;
}

// The first store is deleted, and the callee has overwritten its value by the time that it stops.
// right or absent: receive.length = 31
// shows: receive.port = 80
NOINLINE void fetch(i32 *length) { *length = 31; stop(); output = 0; }
NOINLINE i32 receive(i32 port) {
  i32 length = -1;
  fetch(&length);
  return length + port;
}
int main(void) { input = 80; output = receive(input); return 0; }

// An unread parameter is shown only if every caller really passes it.
// shows: handle.last = 19
// right or absent: direct.unread = 31
NOINLINE void direct(i64 used, i64 unread) {
  output = used;
  stop();
  output = 0;
}
NOINLINE void handle(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i64 last) {
  direct(a, 31);
  output = 0;
}
int main(void) {
  __typeof__(handle) *volatile call = handle;
  call(11, 12, 13, 14, 15, 16, 17, 18, 19);
  return 0;
}

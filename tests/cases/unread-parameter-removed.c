// The first parameter is removed, and the second takes its place and loses its use later.
// right or absent: f.unread = 31
// shows: main.k = 5
static NOINLINE void f(i64 unread, i64 late) {
  i64 v = input;
  if (__builtin_constant_p(v)) output = late;
  stop();
  output = 0;
}
int main(void) {
  i64 k = 5;
  f(31 + input - input, 777);
  f(32, 778);
  output = k;
  return 0;
}

// The compiler makes the second constant from the first.
// shows: window.first window.last
NOINLINE void window(u64 first, u64 last) {
  output = first;
  output = last;
  STOP(window, INTEGER(first) INTEGER(last))
}
int main(void) {
  FACTS(main, window, )
  window(0x7300000000, 0x7300000028);
  return 0;
}

// Under LTO clang does not track assignments, and LLVM then misses a store through a pointer.
// flags: -flto=thin
// shows: chain.first = 7
// right or absent: chain.done = 0
// stock shows a wrong value
static void finish(int *done) {
  *done = 0;
  opaque(0);
}
NOINLINE i64 chain(i64 *rest, int count) {
  i64 first = 0, *next = &first;
  int done = 1;
  finish(&done);
  for (int i = 0; i < count; i++) {
    *next = 7 + i;
    next = rest + i;
    stop();
  }
  return first + done;
}
int main(void) {
  output = chain(table, input ? 2 : 1);
  return 0;
}

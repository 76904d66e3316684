// The first load is deleted, so it cannot stand for the second.
// shows: f.b = 42
NOINLINE i64 f(i64 *p) {
  i64 a = *p;
  i64 b = *p;
  stop();
  return b + 1;
}
int main(void) { table[0] = 42; output = f(table); return 0; }

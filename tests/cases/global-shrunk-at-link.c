// The link replaces the global by a flag of the same name.
// flags: -flto
// right or absent: f.p[0] = 9000
// shows: main.k = 5
int mode = 5;
NOINLINE void set(void) { mode = 9000; }
NOINLINE void f(void) {
  int *p = &mode;
  stop();
  output = *p;
}
int main(void) { i64 k = 5; if (input - input == 0) set(); f(); output = k; return 0; }

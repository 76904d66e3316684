// The store to the array is sunk out of the loop, and keeps its location.
// right or absent: f.v[0] = 10
// shows: main.k = 5
NOINLINE void f(int n) {
  int v[n];
  v[0] = 5;
  output = v[input - input];
  int i = 0;
  do { v[0] = 10 + i; stop(); } while (++i < n);
  output = v[input - input];
}
int main(void) { i64 k = 5; f(input ? 4 : 3); output = k; return 0; }

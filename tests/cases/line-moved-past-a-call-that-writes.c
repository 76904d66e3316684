// The product is computed only where it is used, which is after the call has changed `shared`.
// check: lines
// shows: work.first
// stock shows a wrong value
NOINLINE void work(i64 first) {
  int shared = 3;
  output = 1;
  i64 late = first * first;
  change(&shared);
  if (input) {
    output = late;
  }
  output = shared + first;
}
int main(void) {
  work(input);
  return 0;
}

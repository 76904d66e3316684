// The parameter is only read in the first block, and is still in its slot when a later value needs it.
// shows: work.next = 91
NOINLINE void work(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i64 last) {
  output = last;
  if (opaque(a) != 0) {
    i64 next = last + 1;
    stop();
    output = 0;
  }
}
int main(void) {
  work(1, 2, 3, 4, 5, 6, 7, 8, 90);
  return 0;
}

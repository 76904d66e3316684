// Only an entry value is left of `size`. gdb 13 would read it wrongly through the inlined pointer.
// shows: measure.size = 41
// right or absent: report.*size = 41
static void report(const i64 *size) {
  stop();
  output = 1;
}
NOINLINE void measure(i64 size, i64 kept) {
  output = size;
  report(&size);
  output = kept;
}
int main(void) {
  i64 size = input - input + 41;
  measure(size, 2);
  output = size;
  return 0;
}

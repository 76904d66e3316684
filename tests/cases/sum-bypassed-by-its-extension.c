// Selection extends the operand instead, and then changes the sum for the one bit that is read.
// right or absent: work.sum = 1045
// shows: work.first = 1000
NOINLINE int get(void) { return input ? 1000 : 999; }
NOINLINE void work(i64 other) {
  int first = get();
  int sum = first + 45;
  int odd = sum & 1;
  stop();
  output = ((i64)sum + other) ^ odd;
  output = first;
}
int main(void) {
  work(input);
  return 0;
}

// Loop strength reduction moves the addition past the stop, and its record must not go along.
// level: exact
// stock shows a wrong value
// shows: stride.sum
NOINLINE void stride(i64 sum, u32 rounds) {
  for (u32 round = 0; round < rounds; round++) {
    output = (u32)sum & rounds;
    sum += 171;
    output = round;
    STOP(stride, INTEGER(sum))
    if (opaque(round) & 1)
      output = 2;
  }
  output = sum;
}
int main(void) {
  FACTS(main, stride, )
  stride(1000, 3);
  return 0;
}

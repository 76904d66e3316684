// The optimiser and the scheduler reorder these statements, and each line must keep its own values.
// stock shows a wrong value
// check: lines
NOINLINE i64 mix(i64 seed, i64 salt) {
  i64 a = table[4] + seed;
  i64 b = a * salt;
  a = b / 7;
  table[0] = a;
  b = table[5] ^ salt;
  a = a * b;
  b = seed + 100;
  table[1] = a;
  a = table[6] - b;
  table[2] = a * salt;
  return seed;
}
int main(void) {
  input = 1234;
  output = mix(input, input + 77);
  stop();
  return 0;
}

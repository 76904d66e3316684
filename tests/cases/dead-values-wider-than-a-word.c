// A dead 128-bit sum carries into its upper word, and a long double is no 64-bit number.
// shows: widen.total.words[0] = 2
// shows: widen.total.words[1] = 1
// shows: widen.step = -2.5
// right or absent: widen.rate = 1.25
NOINLINE u64 widen(u64 base) {
  union { unsigned __int128 whole; u64 words[2]; } total = {(unsigned __int128)base + 3};
  long double step = -2.5L;
  long double rate = step / -2;
  stop();
  return base;
}
int main(void) {
  input = -1;
  output = widen(input);
  return 0;
}

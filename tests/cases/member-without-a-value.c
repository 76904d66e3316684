// lldb fills a missing piece with zeros. That is harmless only in padding.
// right or absent: part.pair.lost = 4
// shows: padded.mixed.small = 4
// shows: padded.mixed.large = 9
// debuggers: gdb lldb
struct Pair {
  int kept, lost;
};
struct Mixed {
  char small;
  i64 large;
};
int four = 4;
NOINLINE int part(int kept) {
  struct Pair pair = {kept, four};
  four = 0;
  stop();
  return pair.kept;
}
NOINLINE i64 padded(char small, i64 large) {
  struct Mixed mixed;
  mixed.small = small;
  mixed.large = large;
  output = part(input);
  return mixed.small + mixed.large;
}
int main(void) {
  output = padded(input ? 4 : 3, input ? 9 : 8);
  return 0;
}

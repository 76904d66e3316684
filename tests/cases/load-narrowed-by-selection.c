// Selection loads only the half that is read.
// shows: work.scaled = 1015
// right or absent: work.whole = 0x500000007
NOINLINE void work(i64 *from) {
  i64 whole = *from;
  u32 scaled = (u32)whole * 145;
  stop();
  output = opaque((u32)whole ^ (u32)input);
}
int main(void) {
  table[0] = 0x500000007;
  work(table);
  return 0;
}

// A global's address and a 64-bit constant take several instructions each on AArch64.
// shows: use.place use.stamp
NOINLINE void use(slot place, u64 stamp) {
  output = (i64)place;
  output = stamp;
  STOP(use, POINTER(place) INTEGER(stamp))
}
int main(void) {
  FACTS(main, use, )
  use(&table[5], 0xfeed0000beef0042);
  return 0;
}

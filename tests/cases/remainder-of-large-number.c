// The dead flag is recomputed, and its remainder is unsigned although DWARF has one operator.
// level: exact
// shows: divide.rest
NOINLINE void divide(u64 number) {
  u64 rest = number % 3;
  STOP(divide, INTEGER(rest))
  output = number % 3 != 0 ? number : 1;
}
int main(void) {
  FACTS(main, divide, )
  divide(opaque(-3));
  FACTS(main, divide, )
  divide(opaque(-2));
  return 0;
}

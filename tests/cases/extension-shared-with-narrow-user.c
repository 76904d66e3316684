// The dead extension shares a node with a live one, whose user lets it become a zero-extension.
// level: exact
NOINLINE void widen(i8 first, i8 second, i64 which) {
  i8 small = first;
  if (which & 1) {
    small = second;
    output = which;
  }
  output = table[(i32)small & 15];
  i32 wide = small;
  STOP(widen, INTEGER(wide))
  output = (i64)small;
}
int main(void) {
  FACTS(main, widen, )
  widen(-81, -82, 2);
  return 0;
}

// Both variables are dead, and are computed from a 32-bit and a 64-bit register.
// shows: blend.difference blend.merged
volatile i32 small;
NOINLINE void blend(i32 narrow, i64 wide) {
  i64 difference = narrow - wide;
  i64 merged = (u32)narrow | wide;
  STOP(blend, INTEGER(narrow) INTEGER(wide) INTEGER(difference) INTEGER(merged))
  small = narrow;
  output = wide;
}
int main(void) {
  FACTS(main, blend, )
  blend(input, input << 2);
  return 0;
}

// gdb 13 evaluates a caller's description in the wrong frame if an inlined function asks for it,
// by a variable of its own or by a call that it makes.
// shows: outer.passed
NOINLINE void leaf(i64 got) {
  output = got;
  STOP(leaf, INTEGER(got))
}
INLINE void inner(i64 copy) {
  FACTS(inner, leaf, INTEGER(copy))
  leaf(copy);
  i64 first = opaque(1), second = opaque(2), third = opaque(3);
  STOP(inner, INTEGER(copy))
  output = first ^ second ^ third;
}
NOINLINE void outer(i64 passed) {
  FACTS(outer, inner, INTEGER(passed))
  inner(passed);
  SPILL_EVERYTHING();
  output = 1;
}
int main(void) {
  i64 kept = opaque(404);
  FACTS(main, outer, )
  outer(kept);
  output = kept;
  return 0;
}

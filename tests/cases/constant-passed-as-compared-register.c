// On AArch64 the call passes the register that it has compared with 7, and is described by that.
INLINE void inner(i64 copy) {
  output = copy;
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
NOINLINE i64 last(void) { return output; }
int main(void) {
  output = 7;
  i64 kept = last();
  if (kept == 7) {
    FACTS(main, outer, INTEGER(kept))
    outer(7);
    output = 9;
  }
  output = kept;
  return 0;
}

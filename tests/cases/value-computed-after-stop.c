// The new value's truncation sinks below the stop, where the old value must not show.
// level: exact
NOINLINE i64 shrink(i64 base) {
  u16 size = 900;
  size = opaque(base - size);
  STOP(shrink, INTEGER(base) INTEGER(size))
  return base ^ size;
}
int main(void) {
  FACTS(main, shrink, )
  output = shrink(input);
  return 0;
}

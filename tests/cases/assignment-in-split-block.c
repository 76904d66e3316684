// Expanding the atomic leaves the assignment in a new block without code, which is then deleted.
// level: exact
i64 shared;
NOINLINE void clamp(i64 level) {
  i64 limit = 5;
  if (level > 3) {
    __atomic_fetch_nand(&shared, level, __ATOMIC_RELAXED);
    limit = 9;
  } else {
    output = level;
  }
  STOP(clamp, INTEGER(limit))
}
int main(void) {
  FACTS(main, clamp, )
  clamp(7);
  return 0;
}

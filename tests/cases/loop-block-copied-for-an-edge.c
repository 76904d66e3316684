// LLVM copies the loop's one block, and the copy's records name what the original computes.
// level: Os
// check: lines
NOINLINE void twice(void) {
  for (i32 round = 0; round < 2; round++) {
    i64 sum = 0x5555555555555555;
    STOP(twice, INTEGER(round))
    sum += opaque(round) >> 2;
    output = sum;
  }
}
int main(void) {
  FACTS(main, twice, )
  twice();
  return 0;
}

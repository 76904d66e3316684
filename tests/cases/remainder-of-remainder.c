// The outer remainder is signed, although its divisor was computed without a sign.
// level: exact
NOINLINE void divide(i64 number, u64 size) {
  i64 rest = number % (i64)(size % 7);
  STOP(divide, INTEGER(rest))
  output = number;
  output = size;
}
int main(void) {
  FACTS(main, divide, )
  divide(-7, 5);
  return 0;
}

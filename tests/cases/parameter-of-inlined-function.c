// The inlined parameter is the outer function's entry value.
// shows: report.code
INLINE void report(i64 code) {
  output = code;
  STOP(report, INTEGER(code))
}
NOINLINE void fail(i64 reason) {
  FACTS(fail, report, INTEGER(reason))
  report(reason);
}
int main(void) {
  FACTS(main, fail, )
  fail(404);
  return 0;
}

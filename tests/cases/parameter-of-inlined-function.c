// The inlined parameter is the outer function's entry value. That function is static, and gets only
// constants, but two of them, so that neither is propagated.
// shows: report.code
INLINE void report(i64 code) {
  output = code;
  STOP(report, INTEGER(code))
}
static NOINLINE void fail(i64 reason) {
  FACTS(fail, report, INTEGER(reason))
  report(reason);
}
int main(void) {
  FACTS(main, fail, )
  fail(404);
  FACTS(main, fail, )
  fail(503);
  return 0;
}

// The call preserves x9 to x15 if it returns, but the unwinder does not restore them.
// only: aarch64
// with clang: units/throws-with-preserve-most.cpp
// right or absent: attempt.ticket = 77
// right or absent: attempt.spare = 77
// shows: attempt.limit = 3
__attribute__((preserve_most)) void fail(), tidy();
struct Tidy {
  ~Tidy() { tidy(); }
};
NOINLINE void attempt() {
  i64 ticket = input, spare = input, limit = 3;
  Tidy at_exit;
  fail();
  output = ticket + limit;
  output = spare;
}
int main() {
  input = 77;
  try {
    attempt();
  } catch (int) {
  }
}

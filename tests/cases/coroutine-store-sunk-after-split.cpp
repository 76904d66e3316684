// Once the suspension is an exit of the loop, the store to the frame is sunk to there.
// flags: -std=c++20
// check: lines
#include "units/job.h"
struct Park : std::suspend_always {
  void await_suspend(std::coroutine_handle<>) { output = 0; }
  void await_resume() { opaque(1); }
};
NOINLINE Coroutine<std::suspend_never> add(const i32 *next) {
  i64 sum = opaque(1);
  change(&sum);
  for (;;) {
    i32 term = *next++;
    sum += term;
    if (term == 0)
      co_await Park{};
  }
}
i32 terms[] = {0, 6, 7, 0};
int main() { add(terms).handle.resume(); }

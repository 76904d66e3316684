// What the frame keeps, and what is computed from that, is shown after a suspension.
// flags: -std=c++20
// shows: unrolled.total = 7 + gain * 2
// shows: unrolled.i = 1
// shows: rolled.twice = 2 * step
// shows: rolled.step = 5
// shows: rolled.i = 2
// shows: rolled.low = (u8)seen
#include "units/job.h"
NOINLINE Job unrolled() {
  i64 total = 7, gain = opaque(3);
  for (int i = 0; i < 3; i++) {
    total += opaque(3);
    if (i == 1)
      stop();
    co_await std::suspend_always{};
  }
  output = total + gain;
}
NOINLINE Job rolled(i64 step, int count, Job inner) {
  i64 twice = 2 * step, seen = opaque(step);
  u8 low = seen;
  for (int i = 0; i < count; i++) {
    co_await std::suspend_always{};
    if (i > 0)
      inner.handle.resume();
    output = step + seen + i;
  }
}
int main() { finish(rolled(input - input + 5, input - input + 4, unrolled())); }

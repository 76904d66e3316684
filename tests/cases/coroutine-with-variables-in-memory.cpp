// An object in the frame has what a callee wrote, and a parameter is the coroutine's own copy.
// flags: -std=c++20 -flto=thin
// shows: walk.kept = 46
// shows: walk.pair.second = 9
// right or absent: walk.scratch = 38
// right or absent: walk.wide.last = 11
#include "units/job.h"
struct Pair {
  i64 first, second;
};
struct Wide {
  i64 first, second, last;
};
NOINLINE Job walk(Wide wide) {
  i64 kept = 9, scratch = 1;
  Pair pair{2, 9};
  change(&kept);
  change(&scratch);
  change(&pair);
  wide.last += 8;
  co_await std::suspend_always{};
  stop();
  output = kept + pair.first + wide.last;
}
int main() { finish(walk({input, 2, 3})); }

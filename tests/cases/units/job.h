// A coroutine that awaits `Start` first.
#include <coroutine>

template <typename Start> struct Coroutine {
  struct promise_type {
    static void *operator new(unsigned long) {
      alignas(16) static char frames[8][512];
      static int used;
      return frames[used++];
    }
    static void operator delete(void *) {}
    Coroutine get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    Start initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

using Job = Coroutine<std::suspend_always>;

inline void finish(Job job) {
  while (!job.handle.done())
    job.handle.resume();
}

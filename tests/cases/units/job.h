// A coroutine that starts suspended.
#include <coroutine>

struct Job {
  struct promise_type {
    static void *operator new(unsigned long) {
      alignas(16) static char frames[8][512];
      static int used;
      return frames[used++];
    }
    static void operator delete(void *) {}
    Job get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

inline void finish(Job job) {
  while (!job.handle.done())
    job.handle.resume();
}

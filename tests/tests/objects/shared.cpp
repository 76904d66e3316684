// Compiled twice, as two objects whose COMDAT copies of `scaled` the linker reduces to one.
extern "C" void stop();
inline volatile long in = 6, out;
inline thread_local long per_thread = 30;

template <int factor> [[gnu::noinline]] long scaled(long number) {
  long product = number * factor + per_thread++;
  stop();
  out = product;
  return 0;
}

long other();

#ifdef FIRST
int main() { return scaled<7>(in) + other(); }
#else
extern "C" [[gnu::noinline]] void stop() { __asm__ volatile("" ::: "memory"); }
long other() { return scaled<7>(in + 1) + scaled<9>(in); }
#endif

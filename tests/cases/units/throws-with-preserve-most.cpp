extern "C" void stop();
volatile int tidied;
__attribute__((preserve_most)) void fail() {
  asm volatile("mov x9, 1; mov x10, 1; mov x11, 1" ::: "x9", "x10", "x11");
  throw 0;
}
__attribute__((preserve_most)) void tidy() {
  stop();
  tidied = 1;
}

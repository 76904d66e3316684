// LLVM puts a base register for the far locals ahead of the parameters' first debug values, and its
// scheduler would take those along, past the first write of x0.
// shows: build.seed = 41
// only: aarch64
typedef struct {
  i64 words[4];
} Result;
NOINLINE void touch(void *memory) { asm volatile("" ::"r"(memory) : "memory"); }
NOINLINE Result build(i64 seed) {
  i64 first[2], second[6], third[6];
  char large[600];
  first[0] = first[1] = 0;
  touch(first);
  for (int i = 0; i < 6; i++)
    second[i] = third[i] = seed;
  touch(second);
  touch(third);
  touch(large);
  stop();
  return (Result){{seed, first[0], large[0]}};
}
int main(void) {
  input = 41;
  return build(input).words[0] != 41;
}

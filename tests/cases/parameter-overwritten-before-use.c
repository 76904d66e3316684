// The callee writes the first field before it reads it, so the caller does not fill that.
// right or absent: reset.block.used = 77
// shows: reset.block.size = 512
// only: aarch64
typedef struct {
  i64 used, size, start, end;
} Block;
NOINLINE void keep(Block *block) { output = block->used + block->size; }
NOINLINE void reset(Block block) {
  stop();
  block.used = 0;
  keep(&block);
}
int main(void) {
  input = 77;
  reset((Block){input, 512, 1, 2});
  return 0;
}

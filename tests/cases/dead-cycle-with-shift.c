// The shift becomes one by zero, in a cycle of dead instructions that each have one use.
// shows: walk.i = 0
static NOINLINE void walk(const i64 *all, i32 count, i32 by) {
  u64 sum = 0;
  for (i32 i = 0; i < count; i++) {
    sum = (sum ^ all[i]) << by;
    stop();
    output = i;
  }
}
int main(void) {
  walk(table, input - input + 3, 0);
  return 0;
}

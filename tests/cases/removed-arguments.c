// The optimiser removes the unread parameters, and each call says what it would have passed.
// shows: emit.line = 77
// shows: emit.next = 78
// shows: emit.tag = 12
// shows: emit.scale = 2.5
// shows: emit.code = 3
// debuggers: gdb lldb
static NOINLINE void emit(i32 line, i64 code, i64 tag, double scale) {
  i32 next = line + 1;
  stop();
  output = code;
}
int main(void) {
  i64 tag = input - input + 11;
  emit(77, input - input + 3, tag + 1, 2.5);
  emit(90, input, tag + 2, 0.5);
  output = tag;
  return 0;
}

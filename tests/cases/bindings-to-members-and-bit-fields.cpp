// A binding is a part of an unnamed object. Clang describes it by an offset, or for a bit-field by
// DW_OP_LLVM_extract_bits, and neither applies to the object's value once that is in a register.
// stock shows a wrong value
// shows: place.x = 11
// shows: place.y = 22
// shows: decode.kind = 5
// shows: decode.delta = -3
struct Point { i32 x, y; };
struct Header { u32 kind : 3; i32 delta : 7; u32 rest : 22; };
NOINLINE Header decode(Header header) {
  auto [kind, delta, rest] = header;
  stop();
  return header;
}
NOINLINE Point place(Point point) {
  auto [x, y] = point;
  output = decode({5, static_cast<i32>(input - 14), 1000}).rest;
  return point;
}
int main() {
  input = 11;
  output = place({static_cast<i32>(input), static_cast<i32>(input * 2)}).y;
  return 0;
}

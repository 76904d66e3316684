// Nothing reads the argument's copy after the assignment, so its memory keeps the old value.
// stock shows a wrong value
// right or absent: resize.box.width = 64
// shows: resize.scale = 8
struct Box { i64 width, height, depth, weight; };
NOINLINE i64 resize(struct Box box, i64 scale) {
  output = box.height;
  box.width = scale * scale;
  stop();
  return scale;
}
int main(void) {
  input = 8;
  output = resize((struct Box){1, 2, 3, 4}, input);
  return 0;
}

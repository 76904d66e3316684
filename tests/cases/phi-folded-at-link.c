// Only the link can inline `scale`, whose product it then folds into the choice of `width`.
// flags: -flto
// right or absent: pick.width = 3
// shows: pick.scaled = 21
// stock shows a wrong value
__attribute__((weak)) i64 scale(i64 number) { return number * 7; }
NOINLINE void pick(i64 wide) {
  i64 width;
  if (wide) {
    width = 5;
    opaque(1);
  } else {
    width = 3;
    output = 2;
  }
  i64 scaled = scale(width);
  stop();
  output = scaled;
}
int main(void) {
  pick(input - input);
  return 0;
}

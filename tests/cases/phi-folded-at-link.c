// Only the link can inline `scale`, whose product it then folds into the choice of `width`.
// flags: -flto
// right or absent: pick.width = 3
// right or absent: pick.scaled = 21
// shows: pick.factor = 7
__attribute__((weak)) i64 scale(i64 number) { return number * 7; }
NOINLINE void pick(i64 kind) {
  i64 width, factor = 7;
  switch (kind) {
  case 0:
    width = 3;
    output = 2;
    break;
  case 1:
    width = 5;
    opaque(1);
    break;
  default:
    width = 8;
    change(&kind);
  }
  i64 scaled = scale(width);
  stop();
  output = scaled;
}
int main(void) {
  pick(input - input);
  return 0;
}

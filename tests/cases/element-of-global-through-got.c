// The element's address is folded into the loads, and a register has the array's from the GOT.
// flags: -fPIC
// shows: twice.*element = 21
i64 cells[4] = {0, 0, 21};
NOINLINE i64 twice(i64 index) {
  i64 *element = &cells[index];
  i64 before = *element;
  stop();
  return before + *element + cells[0];
}
int main(void) {
  output = twice(input - input + 2);
  return 0;
}

// Selection merges the variable's load with its extension.
// shows: look.column
i32 chosen = 6;
NOINLINE i64 look(void) {
  i32 column = chosen;
  i64 wide = column;
  output = table[wide];
  STOP(look, INTEGER(column) INTEGER(wide))
  return wide;
}
int main(void) {
  FACTS(main, look, )
  output = look();
  return 0;
}

// The inlined callee has changed the variable by the time that it stops.
// right or absent: restart.is_empty = 0
// shows: restart.rows = 3
INLINE void sort(i64 rows, i32 *is_empty) {
  *is_empty = rows == 0;
  if (rows)
    stop();
}
NOINLINE i64 restart(i64 rows) {
  i32 is_empty = 1;
  sort(rows, &is_empty);
  return is_empty + opaque(rows);
}
int main(void) {
  input = 3;
  output = restart(input);
  return 0;
}

// Loop strength reduction deletes the field's value, and must not put its own counter there.
// mode: exact
// stock shows a wrong value
// shows: fill.cursor.offset
struct cursor {
  i64 offset, limit;
};
i64 cells[64];
NOINLINE void fill(i64 limit) {
  struct cursor cursor = {3, limit};
  for (; cursor.offset < 9; cursor.offset++) {
    cells[cursor.offset * 2] = cursor.limit;
    STOP(fill, INTEGER(cursor.offset))
  }
}
int main(void) {
  FACTS(main, fill, )
  fill(7);
  return 0;
}

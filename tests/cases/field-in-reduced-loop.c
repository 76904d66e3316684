// Loop strength reduction deletes the field's value, and must not put its own counter there.
// level: exact
// stock shows a wrong value
struct cursor {
  i64 offset, limit;
};
i64 cells[64];
NOINLINE void fill(i64 limit) {
  struct cursor cursor = {5, limit};
  for (i64 round = 0; round < limit; round++, cursor.offset += 3) {
    cells[cursor.offset] = cursor.limit;
    STOP(fill, INTEGER(cursor.offset))
  }
}
int main(void) {
  FACTS(main, fill, )
  fill(7);
  return 0;
}

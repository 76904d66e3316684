// On x86-64 CodeGenPrepare splits the block at the division, and deletes the half that assigns.
// level: exact
// stock shows a wrong value
NOINLINE void share(i64 total, i64 parts) {
  i64 limit = 5, each = 1;
  if (total > 3) {
    each = total / parts;
    limit = 9;
  } else {
    output = total;
  }
  STOP(share, INTEGER(limit))
  output = each;
}
int main(void) {
  FACTS(main, share, )
  share(70, 7);
  return 0;
}

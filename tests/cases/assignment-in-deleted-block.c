// The block that assigns the dead variable holds no code, and CodeGenPrepare deletes it.
// level: exact
// stock shows a wrong value
NOINLINE void clamp(i64 level) {
  i64 limit = 5;
  if (level > 3)
    limit = 9;
  else
    output = level;
  STOP(clamp, INTEGER(limit))
}
int main(void) {
  FACTS(main, clamp, )
  clamp(7);
  return 0;
}

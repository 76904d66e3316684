// Nothing holds these any more, but the branches tell what they are.
// shows: walk.status = 0
// shows: walk.link = 0
// shows: walk.kind = 5
// right or absent: walk.other = 1
// debuggers: gdb lldb
struct node {
  struct node *next;
} last, first = {&last};
NOINLINE i32 probe(i32 n) { return input - input + n; }
NOINLINE void walk(struct node *link) {
  i32 status = probe(0);
  if (status)
    return;
  for (; link; link = link->next) {
    status = probe(0);
    if (status != 0)
      return;
  }
  i32 other = probe(1), kind = probe(5);
  if (other == 0)
    output = 4;
  switch (kind) {
  case 4:
  case 6:
    output = 2;
    break;
  case 5:
    stop();
    output = 3;
  }
}
int main(void) {
  walk(&first);
  return 0;
}

// One member of the struct is an implicit pointer, and the other has a place of its own.
// only: x86_64
// shows: scan.*view.first = 6
// shows: scan.view.count = 7
struct view {
  const i64 *first;
  i64 count;
};
static i64 scan(struct view view) {
  stop();
  output = *view.first;
  return view.count;
}
int main(void) {
  i64 only = input - input + 6;
  output = scan((struct view){&only, input - input + 7});
  return 0;
}

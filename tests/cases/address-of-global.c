// The address is folded into each access, and is never in a register.
// shows: main.head
int main(void) {
  slot head = table;
  STOP(main, POINTER(head))
  *head ^= 2;
  return 0;
}

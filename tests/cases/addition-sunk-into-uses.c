// The addition is repeated at each use, so no register holds its result at the stop.
// shows: probe.ahead
NOINLINE i64 probe(i64 at) {
  i64 ahead = at + 24;
  STOP(probe, INTEGER(at) INTEGER(ahead))
  output = opaque(ahead);
  if (input)
    output = opaque(ahead);
  return at;
}
int main(void) {
  FACTS(main, probe, )
  output = probe(input);
  return 0;
}

// The parameter's register is destroyed during the call, which an outer frame's lookup lies within.
// shows: serve.ticket
// stock shows a wrong value
NOINLINE void serve(i64 ticket) {
  output = ticket;
  STOP(serve, INTEGER(ticket))
}
NOINLINE void forward(i64 job, i64 urgent) {
  output = urgent;
  FACTS(forward, serve, INTEGER(job) INTEGER(urgent))
  serve(31);
}
int main(void) {
  FACTS(main, forward, )
  forward(opaque(8), opaque(9));
  return 0;
}

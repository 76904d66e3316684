// `this` and a reference lead to locals that are in registers.
// flags: -gdwarf-4
// shows: add.this->total = 5
// shows: add.step = 3
struct Sum {
  i64 total;
  void add(const i64 &step) {
    stop();
    total += step;
  }
};
NOINLINE i64 gather() {
  i64 n = input - input;
  Sum sum{n + 5};
  i64 step = n + 3;
  sum.add(step);
  return sum.total * step;
}
int main() { output = gather(); }

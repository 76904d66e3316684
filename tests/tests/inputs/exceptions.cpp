// Landing pads, cleanups and calls between labels, with values that LLVM sinks past those.
struct Guard {
  Guard(int);
  ~Guard();
  int id;
};
struct Failure {
  long code;
};
long step(long, long);
void note(const char *, long);

long retry(const long *items, int count, long limit) {
  long total = 0, last = limit;
  for (int index = 0; index < count; ++index) {
    Guard guard(index);
    long scaled = items[index] * 3 + total + 5;
    try {
      last = scaled > limit ? step(scaled, last) : step(last, guard.id);
      if (last < 0)
        throw Failure{scaled};
      total += last;
    } catch (const Failure &failure) {
      note("failure", failure.code + scaled);
    } catch (...) {
      note("other", total);
      throw;
    }
  }
  return total;
}

long choose(int kind, long first, long second) {
  Guard outer(kind);
  long result = first;
  switch (kind) {
  case 0: {
    Guard inner(1);
    result = step(first, second);
    break;
  }
  case 1: {
    Guard inner(2);
    result = step(second, first);
    break;
  }
  case 5:
    result = second;
    [[fallthrough]];
  case 7:
    note("kind", result);
  }
  return step(result, outer.id);
}

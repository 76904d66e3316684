/* A stack machine whose handlers come from macros, so that many instructions share one source
   location and nearly every block starts with a label. It prints a checksum. */
int printf(const char *format, ...);

#define BINARY(X) X(add, +) X(sub, -) X(mul, *) X(and, &) X(or, |) X(xor, ^) X(less, <) X(equal, ==)
#define OTHER(X) X(push) X(load) X(store) X(dup) X(swap) X(max) X(jump) X(branch) X(emit) X(halt)

#define ENUMERATOR(name, ...) OP_##name,
enum { BINARY(ENUMERATOR) OTHER(ENUMERATOR) };

volatile unsigned long steps, checksum;

__attribute__((noinline)) void emit(long value) { checksum = checksum * 31 + value; }

/* Inlined several times, with its labels. */
static inline __attribute__((always_inline)) long digits(long value) {
  long count = 0;
again:
  steps++;
  count++;
  if ((value /= 10) != 0)
    goto again;
counted:
  emit(count);
  return count;
}

#define ADDRESS(name, ...) &&do_##name,
#define NEXT goto *handlers[*pc++]
#define HANDLER(name, body) do_##name : steps++; body; NEXT;
#define ARITHMETIC(name, operator) HANDLER(name, top--; top[0] = top[0] operator top[1])

/* Dispatches with computed gotos. */
__attribute__((noinline)) long threaded(const signed char *pc) {
  static const void *const handlers[] = {BINARY(ADDRESS) OTHER(ADDRESS)};
  long stack[16], registers[4] = {0}, *top = stack, other;
  NEXT;
  BINARY(ARITHMETIC)
  HANDLER(push, *++top = *pc++)
  HANDLER(load, *++top = registers[*pc++])
  HANDLER(store, registers[*pc++] = *top--)
  HANDLER(dup, top++; top[0] = top[-1])
  HANDLER(swap, other = top[0]; top[0] = top[-1]; top[-1] = other)
  HANDLER(max, top--; top[0] = top[0] > top[1] ? top[0] : top[1])
  HANDLER(jump, pc += *pc)
  HANDLER(branch, pc += *top-- ? *pc : 1)
  HANDLER(emit, emit(*top); digits(*top--))
do_halt:
  return digits(registers[1]);
}

/* Labels in the middle of one block, all on one line. */
#define STAGE(name, value) name : total = total * 3 + value; emit(total); steps = total;
#define STAGES STAGE(fetch, 1) STAGE(decode, steps) STAGE(execute, 5) STAGE(retire, steps)

__attribute__((noinline)) long pipeline(long total) {
  STAGES
  return total;
}

/* A label after a choice that x86-64 selects as a branch, and labels for cleaning up. */
__attribute__((noinline)) double settle(double level, double limit, int attempts) {
retry:
  emit(attempts);
  level = attempts & 1 ? level * 2 : limit;
chosen:
  emit((long)level);
  if (--attempts > 0)
    goto retry;
  if (level < 0)
    goto done;
release:
  emit(-1);
done:
  return level + digits((long)limit);
}

int main(void) {
  /* clang-format off */
  static const signed char program[] = {
      OP_push, 9, OP_store, 0, OP_push, 1, OP_store, 1,
      OP_load, 1, OP_load, 0, OP_mul, OP_dup, OP_emit, OP_store, 1,
      OP_load, 0, OP_push, 1, OP_sub, OP_dup, OP_store, 0, OP_branch, -18,
      OP_push, 12, OP_push, 10, OP_swap, OP_and, OP_push, 3, OP_or, OP_push, 6, OP_xor,
      OP_push, 4, OP_add, OP_push, 20, OP_max, OP_push, 30, OP_less, OP_push, 1, OP_equal,
      OP_jump, 2, OP_halt, OP_emit, OP_halt};
  /* clang-format on */
  emit(threaded(program));
  emit(pipeline(steps));
  emit((long)settle(1.5, checksum % 1000, steps % 2 + 3));
  printf("%lu\n", checksum);
  return 0;
}

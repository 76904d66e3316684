/* Each function calls stop() once, where its comment gives a variable's true value.
   `shows` must be visible; `never wrong` may also be unavailable. Only mem2reg runs on the IR. */
#define KEEP __attribute__((noinline))
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

static volatile long sink;
static short narrow = -300;
static struct { int first, second[3]; } record;

KEEP void stop(void) { __asm__ volatile("" ::: "memory"); }
KEEP long same(long x) { OPAQUE(x); return x; }

/* shows: address.field = (long)&record.second[1] */
KEEP void address(void) {
  int *field = &record.second[1];
  stop();
  *field = 1;
}

/* shows: widened.loaded = -300 */
KEEP long widened(void) {
  short loaded = narrow;
  long wide = loaded;
  stop();
  return wide;
}

/* shows: truncated.low = 0x34 */
KEEP long truncated(long seed) {
  unsigned char low = 9;
  long whole = same(seed);
  low = whole;
  stop();
  return whole + low;
}

/* never wrong: sunk.small = 0x35 */
KEEP long sunk(long seed) {
  unsigned char small = 1;
  small = same(seed + small);
  stop();
  return small;
}

/* shows: unused.quotient = -7
   shows: unused.shifted = 0x3ffffff2
   shows: unused.rest = 2 */
KEEP int unused(int value) {
  int quotient = value / 7;
  unsigned shifted = (unsigned)value >> 2;
  unsigned rest = (unsigned)value % 5;
  stop();
  return value;
}

/* shows: folded.element = (long)&record.second[2] */
KEEP void folded(int *base, long index) {
  int *element = base + index;
  stop();
  *element = 1;
  sink = (long)base + index;
}

/* shows: compared.below = 1 */
KEEP long compared(long left, long right) {
  int below = left < right;
  stop();
  return left ^ right;
}

/* shows: masked.flags = 0x1ff */
KEEP long masked(long seed) {
  long base = same(seed);
  long flags = base | 0x100;
  stop();
  sink = flags & 0x0f;
  return base;
}

/* shows: reassigned.first = 5 */
KEEP long reassigned(long first, long second) {
  stop();
  sink = first;
  first = second;
  return first;
}

/* shows: swapped.first = 6 */
KEEP long swapped(long first, long second) {
  long before = first;
  first = second;
  stop();
  return first - before;
}

int main(void) {
  address();
  sink = widened();
  sink = truncated(same(0x1234));
  sink = sunk(same(0x1234));
  sink = unused(same(-54));
  folded(record.second, same(2));
  sink = compared(same(3), same(4));
  sink = masked(same(0xff));
  sink = reassigned(same(5), same(6));
  sink = swapped(same(5), same(6));
  return 0;
}

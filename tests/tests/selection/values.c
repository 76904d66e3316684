/* Each function calls stop() once, where its comment gives a variable's true value.
   `shows` must be visible; `never wrong` may also be unavailable. Only mem2reg runs on the IR. */
#define KEEP __attribute__((noinline))
#define OPAQUE(x) __asm__ volatile("" : "+r"(x))

static volatile long sink;
static volatile int small_sink;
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

/* never wrong: narrowed.word = 0x54321
   shows: narrowed.low = 0x21 */
KEEP int narrowed(int *from) {
  int word = *from;
  unsigned char low = word;
  sink = low;
  stop();
  return low;
}

/* never wrong: masked_load.word = 0x54321
   never wrong: masked_load.half = 0x4321 */
KEEP int masked_load(int *from) {
  int word = *from;
  int half = word & 0xffff;
  stop();
  return half;
}

/* never wrong: promoted_load.word = 0x54321 */
KEEP long promoted_load(unsigned *from) {
  unsigned word = *from;
  unsigned low = word & 0xff;
  sink = low;
  stop();
  return low;
}

/* shows: whole_load.word = 0x54321 */
KEEP int whole_load(int *from) {
  int word = *from;
  stop();
  return word & *(volatile int *)from;
}

/* never wrong: aligned.row = 0x2065 */
KEEP long aligned(char *table, long index) {
  char *row = table + 32 * index;
  sink = (long)row & 31;
  stop();
  return (long)table + index;
}

/* never wrong: rotated.amount = 69 */
KEEP long rotated(unsigned long word, unsigned long count) {
  unsigned long amount = count + 64;
  sink = __builtin_rotateright64(word, amount);
  stop();
  return count;
}

/* never wrong: funnel.joined = 0x34567800 */
KEEP long funnel(unsigned word) {
  unsigned joined = __builtin_rotateleft32(word, 8);
  sink = joined & 0xff00;
  stop();
  return word;
}

/* Everything in a macro has one location, and x86-64 folds the first load into its user. */
#define DIFFERENCE (first = *pair, second = *other, small_sink = second - first)
#define MIXED (first = *pair, second = *other, small_sink = (second * 11) ^ first)

/* never wrong: difference.first = 0x54321
   shows: difference.second = 77 */
KEEP int difference(int *pair, int *other) {
  int first, second;
  DIFFERENCE;
  stop();
  return second;
}

/* never wrong: mixed.first = 0x54321
   shows: mixed.second = 77 */
KEEP int mixed(int *pair, int *other) {
  int first, second;
  MIXED;
  stop();
  return second;
}

/* No record names the second load, so only its address tells it from the first.
   never wrong: unnamed.first = 0x54321 */
KEEP int unnamed(int *pair, int *other) {
  int first;
  __attribute__((nodebug)) int second;
  DIFFERENCE;
  stop();
  return second;
}

int main(void) {
  static int words[] = {0x54321, 77};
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
  sink = narrowed(words);
  sink = masked_load(words);
  sink = promoted_load((unsigned *)words);
  sink = whole_load(words);
  sink = aligned((char *)same(0x2005), same(3));
  sink = rotated(same(0x1234), same(5));
  sink = funnel(same(0x345678));
  sink = difference(words, words + 1);
  sink = mixed(words, words + 1);
  sink = unnamed(words, words + 1);
  return 0;
}

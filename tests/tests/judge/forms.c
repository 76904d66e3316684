// One function for each way of setting an argument. Those named `lost_…` have no true description.
NOINLINE void word(i64 value) { output = value; }
NOINLINE void half(i32 value) { output = value; }
NOINLINE void pointer(const void *value) { output = (i64)value; }
volatile double real_output;
NOINLINE void real(double value) { real_output = value; }
static i64 hidden[4];

// `a` and `b` are in preserved registers during the call.
#define FORM(name, call)                                                       \
  NOINLINE i64 name(void) {                                                    \
    u64 a = opaque(1), b = opaque(2);                                          \
    opaque(3);                                                                 \
    call;                                                                      \
    output = a;                                                                \
    return b;                                                                  \
  }
#define FORMS(X)                                                               \
  X(nothing, word(0))                                                          \
  X(small, word(23))                                                           \
  X(negative, word(-77))                                                       \
  X(two_halves, word(0x7654abcd))                                              \
  X(four_halves, word(0x1122334455667788))                                     \
  X(repeating, word(0x0f0f0f0f0f0f0f0f))                                       \
  X(literal, pointer("text"))                                                  \
  X(static_object, pointer(&hidden[2]))                                        \
  X(same, word(a))                                                             \
  X(plus_constant, word(a + 100))                                              \
  X(sum, word(a + b))                                                          \
  X(scaled_sum, word(a + b * 4))                                               \
  X(difference, word(b - a))                                                   \
  X(masked, word(a & 0x3f0))                                                   \
  X(flipped, word(a ^ b))                                                      \
  X(shifted_left, word(a << 9))                                                \
  X(shifted_right, word((i64)a >> 5))                                          \
  X(negated, word(-a))                                                         \
  X(multiplied, word(a * 13))                                                  \
  X(wrapping_half, half((u32)a * 3 + 1))                                       \
  X(signed_half, word((i32)a))                                                 \
  X(signed_short, word((i16)a))                                                \
  X(unsigned_byte, word((u8)a))                                                \
  X(compared, half(a == 12))                                                   \
  X(real_zero, real(0.0))                                                      \
  X(real_constant, real(-2.75))                                                \
  X(local_array, i64 local[3]; pointer(local))                                 \
  X(lost_global, word(input))                                                  \
  X(lost_result, word(opaque(4)))
FORMS(FORM)

NOINLINE i64 passed_on(i64 a) {
  word(a);
  return 2;
}

NOINLINE i64 passed_on_in_branch(i64 a) {
  if (input)
    word(a + 1);
  return 2;
}

int main(void) {
#define RUN(name, call) output = name();
  FORMS(RUN)
  output = passed_on(5) + passed_on_in_branch(6);
  return 0;
}

#include "work.h"

namespace shapes {

struct Guard {
  int value;
  ~Guard() { use(value); }
};

template <typename T> __attribute__((noinline)) T square(T side) {
  Guard guard{static_cast<int>(side)};
  T product = side * side;
  use(static_cast<int>(product));
  return product;
}

thread_local int calls;

} // namespace shapes

int area(int side) {
  int before = shapes::calls++;
  try {
    return shapes::square(side) + static_cast<int>(shapes::square(2.5));
  } catch (int error) {
    return error + before;
  }
}

// Short statements whose work the compiler interleaves, for breakpoints on lines.
// check: lines
i64 rate = 7, floor_price = 40;
i32 visits, faults, *door = &faults;

NOINLINE i64 fare(i64 distance, i64 riders, i64 zone) {
  distance += 12;
  riders -= table[zone & 3];
  i64 base = distance * rate;
  distance = base - floor_price;
  riders ^= distance >> 2;
  i64 extra = opaque(riders);
  base += extra & 63;
  zone = base - distance;
  return distance + riders + zone + base;
}

NOINLINE void admit(void) {
  i32 phase = 10;
  visits += 2;
  phase = 20;
  faults = visits > 5;
  phase = 30;
  *door = 1;
}

NOINLINE u32 checksum(const i64 *cells, i32 count) {
  u32 sum = 1;
  u32 last = 0;
  for (i32 at = 0; at < count; at++) {
    last = cells[at];
    sum = sum * 33 + last;
    output = sum;
  }
  sum ^= last;
  return sum;
}

int main(void) {
  output = fare(input & 255, input & 7, input >> 60);
  admit();
  output = checksum(table, (input & 1) + 2);
  return 0;
}

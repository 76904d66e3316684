/* The embedded sample: a label, an inlined function, spills and calls. */

struct packet {
  const unsigned char *bytes;
  int length;
};

int receive(int port, struct packet *packet);
void report(const char *what, int port, long amount);

static unsigned mix(unsigned hash, unsigned char byte) {
  unsigned rotated = hash << 5 | hash >> 27;
  return rotated ^ byte;
}

static unsigned checksum(const unsigned char *bytes, int length, unsigned seed) {
  unsigned hash = seed;
#pragma clang loop unroll(disable)
  for (int i = 0; i < length; i++)
    hash = mix(hash, bytes[i]);
  return hash;
}

/* More values live across the calls than there are preserved registers. */
long drain(int port, int limit, int attempts, unsigned seed, unsigned expected) {
  long total = 0;
  int damaged = 0;
  int longest = 0;
  struct packet packet;

  for (int count = 0; count < limit; count++) {
  retry:
    if (receive(port, &packet) < 0) {
      if (--attempts > 0)
        goto retry;
      goto fail;
    }
    int length = packet.length;
    if (checksum(packet.bytes, length, seed) != expected)
      damaged++;
    if (length > longest)
      longest = length;
    total += length;
  }
  report("damaged", port, damaged);
  report("longest", port, longest);
  return total;

fail:
  report("gave up", port, total);
  return -1;
}

void announce(int port, int channel) {
  int next = port + 1;
  report("opening", next, channel * 4L);
  report("open", 0, 1);
}

void take(long first, long second, long third);

long forward(long x, int y) {
    take(0x12345678, x + 5, y << 3);
    return x;
}

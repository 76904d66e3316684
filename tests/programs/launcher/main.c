#include "work.h"

static volatile int sink;

void stop(void) { sink = 0; }
void use(int value) { sink = value; }
void keep(int *values) { sink = values[0]; }

int main(void) { return work(14) != 14; }

// The program of the README's gdb transcript.
volatile long ledger;

__attribute__((noinline)) void post(const char *account, long cents) {
  ledger += cents + *account;
}

__attribute__((noinline)) long bill(const char *account, long hours, long rate) {
  long net = hours * rate;
  long tax = net / 4;
  post(account, net);
  post("tax", tax);
  post("fee", 250);
  return hours;
}

int main(int count, char **arguments) { return bill("acme", count + 7, 900) != 8; }

#include "wire.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/ErrorHandling.h>

#include <cerrno>
#include <cstdlib>
#include <sys/socket.h>
#include <unistd.h>

using namespace llvm;

namespace mirpipe {

void fail(const Twine &Why) { reportFatalUsageError("mirpipe's bridge: " + Why); }

void Writer::grow(size_t Size) {
  StringRef Old = bytes();
  size_t Capacity = (2 * Old.size()) + Size + 1000;
  std::unique_ptr<char[]> New(new char[Capacity]);
  End = std::copy(Old.begin(), Old.end(), New.get());
  Limit = New.get() + Capacity;
  Bytes = std::move(New);
}

uint64_t Reader::number() {
  uint64_t Value = 0;
  for (unsigned Shift = 0; Shift < 64 && Next < Bytes.size(); Shift += 7) {
    auto Byte = static_cast<uint8_t>(Bytes[Next++]);
    Value |= static_cast<uint64_t>(Byte & 0x7f) << Shift;
    if (Byte < 0x80)
      return Value;
  }
  fail("the host's answer is cut short");
}

bool Channel::open() {
  const char *Number = std::getenv("MIRPIPE_BRIDGE_FD");
  return Number && !StringRef(Number).getAsInteger(10, Socket);
}

void Channel::send(ArrayRef<StringRef> Parts) const {
  SmallVector<char, 0> Frame(4);
  for (StringRef Part : Parts)
    Frame.append(Part.begin(), Part.end());
  if (Frame.size() > UINT32_MAX)
    fail("a function is too large to send");
  support::endian::write32le(Frame.data(), Frame.size() - 4);
  for (size_t Sent = 0; Sent < Frame.size();) {
    ssize_t Count = ::send(Socket, Frame.data() + Sent, Frame.size() - Sent, MSG_NOSIGNAL);
    if (Count < 0 && errno != EINTR)
      fail("the host has gone");
    Sent += Count < 0 ? 0 : Count;
  }
}

void Channel::read(char *Into, size_t Size) const {
  for (size_t Done = 0; Done < Size;) {
    ssize_t Count = ::read(Socket, Into + Done, Size - Done);
    if (Count == 0 || (Count < 0 && errno != EINTR))
      fail("the host has gone");
    Done += Count < 0 ? 0 : Count;
  }
}

Reader Channel::receive() const {
  char Length[4];
  read(Length, sizeof Length);
  SmallVector<char, 0> Bytes;
  Bytes.resize_for_overwrite(support::endian::read32le(Length));
  read(Bytes.data(), Bytes.size());
  return Reader(std::move(Bytes));
}

} // namespace mirpipe

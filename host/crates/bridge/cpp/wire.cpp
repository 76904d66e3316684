#include "wire.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <poll.h>
#include <sys/socket.h>
#include <thread>
#include <unistd.h>

using namespace llvm;

namespace mirpipe {

void fail(const Twine &Why) {
  errs() << "mirpipe's bridge: " << Why << "\n";
  // This removes half-written files. Other threads still run, so no destructor may.
  sys::RunInterruptHandlers();
  sys::Process::Exit(1, /*NoCleanup=*/true);
}

void endWithHost(int Door) {
  // Signals are for the compiler's own threads, so this one starts with all of them blocked.
  sigset_t All, Before;
  sigfillset(&All);
  pthread_sigmask(SIG_BLOCK, &All, &Before);
  std::thread([Door] {
    pollfd Watched{Door, 0, 0};
    while (poll(&Watched, 1, -1) < 0 && errno == EINTR) {
    }
    if (Watched.revents & POLLHUP)
      kill(getpid(), SIGTERM);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &Before, nullptr);
}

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

StringRef Reader::text() {
  uint64_t Size = number();
  if (Size > Bytes.size() - Next)
    fail("the host's answer is cut short");
  return {Bytes.data() + std::exchange(Next, Next + Size), Size};
}

Channel::~Channel() {
  if (Socket >= 0)
    close(Socket);
}

void Channel::open(int Door) {
  int Ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Ends) != 0)
    fail(Twine("cannot open a channel: ") + std::strerror(errno));
  Socket = Ends[0];
  char Knock = 0;
  iovec Data{&Knock, 1};
  alignas(cmsghdr) char Control[CMSG_SPACE(sizeof(int))] = {};
  msghdr Envelope{};
  Envelope.msg_iov = &Data;
  Envelope.msg_iovlen = 1;
  Envelope.msg_control = Control;
  Envelope.msg_controllen = sizeof Control;
  cmsghdr *Header = CMSG_FIRSTHDR(&Envelope);
  Header->cmsg_level = SOL_SOCKET;
  Header->cmsg_type = SCM_RIGHTS;
  Header->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(Header), &Ends[1], sizeof(int));
  while (sendmsg(Door, &Envelope, MSG_NOSIGNAL) < 0)
    if (errno != EINTR)
      fail("the host has gone");
  close(Ends[1]);
}

void Channel::send(ArrayRef<StringRef> Parts) const {
  SmallVector<char, 0> Frame(4);
  for (StringRef Part : Parts)
    Frame.append(Part.begin(), Part.end());
  if (Frame.size() > UINT32_MAX)
    fail("a message is too large to send");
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

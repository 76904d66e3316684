// The channel to the host, and the encoding of what crosses it. `src/wire.rs` is the other side.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/ADT/Twine.h>

#include <algorithm>
#include <cstdint>
#include <memory>

namespace mirpipe {

constexpr unsigned ProtocolVersion = 2;

enum class Message : uint8_t { Hello, Registers, Function, Layout, Generating, Object };
/// In the order in which the plugin API declares them.
enum class Stage : uint8_t { Isel, PreRegalloc, PostRegalloc, Final, Source, Optimised, PreIsel };

/// An index into one of a function's tables.
using Id = uint32_t;
constexpr Id None = UINT32_MAX;

/// Ends the compile with a message.
[[noreturn]] void fail(const llvm::Twine &Why);

/// Has this process end as soon as the host at the other end of `Door` has gone.
void endWithHost(int Door);

/// Builds a message out of LEB128 numbers.
class Writer {
public:
  Writer() = default;
  Writer(Writer &&Other) noexcept { *this = std::move(Other); }
  Writer &operator=(Writer &&Other) noexcept {
    std::swap(Bytes, Other.Bytes);
    std::swap(End, Other.End);
    std::swap(Limit, Other.Limit);
    return *this;
  }

  void number(uint64_t Value) {
    char *Next = room(10);
    for (; Value >= 0x80; Value >>= 7)
      *Next++ = static_cast<char>(Value | 0x80);
    *Next++ = static_cast<char>(Value);
    End = Next;
  }
  void integer(int64_t Value) {
    number((static_cast<uint64_t>(Value) << 1) ^ static_cast<uint64_t>(Value >> 63));
  }
  /// `None` becomes 0.
  void id(Id Value) { number(static_cast<Id>(Value + 1)); }
  template <typename Enum> void tag(Enum Value) { number(static_cast<uint64_t>(Value)); }
  void text(llvm::StringRef Text) {
    number(Text.size());
    append(Text);
  }
  void append(llvm::StringRef More) {
    End = std::copy(More.begin(), More.end(), room(More.size()));
  }
  llvm::StringRef bytes() const { return {Bytes.get(), static_cast<size_t>(End - Bytes.get())}; }

private:
  /// The end, with space for `Size` more bytes.
  char *room(size_t Size) {
    if (static_cast<size_t>(Limit - End) < Size)
      grow(Size);
    return End;
  }
  LLVM_ATTRIBUTE_NOINLINE void grow(size_t Size);

  std::unique_ptr<char[]> Bytes;
  char *End = nullptr, *Limit = nullptr;
};

/// Reads one answer of the host.
class Reader {
public:
  explicit Reader(llvm::SmallVector<char, 0> Bytes) : Bytes(std::move(Bytes)) {}
  uint64_t number();
  int64_t integer() {
    uint64_t Value = number();
    return static_cast<int64_t>((Value >> 1) ^ -(Value & 1));
  }
  Id id() { return static_cast<Id>(number()) - 1; }
  template <typename Enum> Enum tag() { return static_cast<Enum>(number()); }
  llvm::StringRef text();

private:
  llvm::SmallVector<char, 0> Bytes;
  size_t Next = 0;
};

/// A socket to the host. Each message follows its length in four bytes.
class Channel {
public:
  Channel() = default;
  Channel(const Channel &) = delete;
  ~Channel();

  /// Makes a pair of sockets, and passes one of them through `Door`.
  void open(int Door);
  void send(llvm::ArrayRef<llvm::StringRef> Parts) const;
  Reader receive() const;

private:
  void read(char *Into, size_t Size) const;
  int Socket = -1;
};

} // namespace mirpipe

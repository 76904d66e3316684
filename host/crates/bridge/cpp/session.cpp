#include "session.h"

#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <cstdlib>
#include <mutex>
#include <sstream>
#include <sys/stat.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// rustc's copy of LLVM comes with the bridge, and must not reach a clang that rustc links with.
void keepFromRustcsChildren() {
  const char *List = std::getenv("LD_PRELOAD"), *Folder = std::getenv("MIRPIPE_RUSTC_FOLDER");
  if (List && Folder &&
      sys::fs::equivalent(Folder, sys::path::parent_path(sys::fs::getMainExecutable("", nullptr))))
    setenv("LD_PRELOAD", StringRef(List).split(':').second.str().c_str(), 1);
}

std::optional<Request> readRequest() {
  const char *Text = std::getenv("MIRPIPE_BRIDGE");
  std::istringstream In(Text ? Text : "");
  Request Wanted{};
  ino_t Identity = 0;
  In >> Wanted.Door >> Identity >> Wanted.Stages >> Wanted.LeavesMarkers >> Wanted.Collects >>
      Wanted.ReplacesVariables >> Wanted.ReplacesValues >> Wanted.StripsDebugInfo >>
      Wanted.HidesDebugInstructions >> Wanted.NamesCulprits;
  // A descendant may have inherited the variable, and another file under the door's number.
  struct stat Door{};
  if (!In || fstat(Wanted.Door, &Door) != 0 || !S_ISSOCK(Door.st_mode) || Door.st_ino != Identity)
    return std::nullopt;
  keepFromRustcsChildren();
  endWithHost(Wanted.Door);
  return Wanted;
}

const std::optional<Request> HostsRequest = readRequest();

struct OpenSessions {
  std::mutex Lock;
  DenseMap<const Module *, std::unique_ptr<Session>> ByModule;
};

/// Never destroyed, because a session's tables point into a module that may be gone by then.
OpenSessions &Open = *new OpenSessions;

bool hasOptimisedVariables(const Module &M) {
  return any_of(M.debug_compile_units(), [](const DICompileUnit *Unit) {
    return Unit->isOptimized() && Unit->getEmissionKind() == DICompileUnit::FullDebug;
  });
}

} // namespace

const Request *Request::get() { return HostsRequest ? &*HostsRequest : nullptr; }

Session &Session::of(const Module &M, bool Optimises) {
  std::unique_lock Guard(Open.Lock);
  std::unique_ptr<Session> &Entry = Open.ByModule[&M];
  if (Entry)
    return *Entry;
  Entry = std::make_unique<Session>();
  Session &New = *Entry;
  Guard.unlock();
  if (Request::get())
    New.greet(M, Optimises);
  return New;
}

void Session::end(const Module &M) {
  std::scoped_lock Guard(Open.Lock);
  Open.ByModule.erase(&M);
}

void Session::greet(const Module &M, bool Optimises) {
  Host.open(Request::get()->Door);
  Writer Hello;
  Hello.tag(Message::Hello);
  Hello.number(ProtocolVersion);
  Hello.text(M.getSourceFileName());
  Hello.text(M.getTargetTriple().str());
  Hello.number(Optimises && hasOptimisedVariables(M));
  Host.send(Hello.bytes());
  Served = receive().number();
}

void Session::send(unsigned Function, Stage At, Tables &Names, const Writer &Body) const {
  Writer Head;
  Head.tag(Message::Function);
  Head.number(Function);
  Head.tag(At);
  Host.send({Head.bytes(), Names.takeNew().bytes(), Body.bytes()});
}

/// Tells the host what all machine functions share.
void Session::beginCode(const MachineFunction &MF) {
  const Module &M = *MF.getFunction().getParent();
  for (const GlobalValue &Global :
       concat<const GlobalValue>(M.globals(), M.aliases(), M.ifuncs(), M.functions()))
    if (!Global.hasName())
      Unnamed.try_emplace(&Global, Unnamed.size());
  Writer Out;
  Out.tag(Message::Registers);
  writeRegisterNames(Out, *MF.getSubtarget().getRegisterInfo());
  Host.send(Out.bytes());
}

Carried &Session::carried(const MachineFunction &MF) {
  if (!std::exchange(HasCode, true))
    beginCode(MF);
  std::unique_ptr<Carried> &State = Functions[&MF.getFunction()];
  if (!State)
    State = std::make_unique<Carried>(MF, Unnamed, numberOf(MF.getFunction()));
  return *State;
}

} // namespace mirpipe

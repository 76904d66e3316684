// What the bridge knows about the host, and about each module that it shows to the host.
#pragma once

#include "source.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <map>

namespace mirpipe {

/// What the host wants of every module that it serves. LLVM builds its pipelines before it names
/// the module, so this comes from the environment. `src/host.rs` writes it.
struct Request {
  /// Null in a process that no host started.
  static const Request *get();

  bool wants(Stage At) const { return (Stages >> static_cast<unsigned>(At)) & 1; }

  /// The socket over which each session hands the host its channel.
  int Door;
  uint64_t Stages;
  bool LeavesMarkers, Collects, ReplacesVariables, ReplacesValues, StripsDebugInfo;
  bool HidesDebugInstructions, NamesCulprits;
};

/// What lasts from one machine stage of a function to the next.
struct Carried {
  Carried(const llvm::MachineFunction &MF, const GlobalNumbers &Unnamed, unsigned Number)
      : Names(MF.getFunction(), Unnamed), Number(Number) {}
  Tables Names;
  unsigned Number;
  SentPositions Positions;
  Outlined Outlining;
};

/// One module's conversation with the host. Only the thread that works on the module uses it.
class Session {
public:
  /// The module's session. The first call greets the host, and tells it whether the compile
  /// `Optimises`, as far as the caller knows.
  static Session &of(const llvm::Module &M, bool Optimises = true);
  /// Closes it, once the object is written.
  static void end(const llvm::Module &M);

  /// Whether the host takes part. If it does not, every pass must leave the module alone.
  bool isServed() const { return Served; }
  bool wants(Stage At) const { return Served && Request::get()->wants(At); }

  /// A number under which the host keeps a function's state until its final stage.
  unsigned numberOf(const llvm::Function &F) {
    return Numbers.insert({&F, FunctionCount++}).first->second;
  }
  /// Sends a function at a stage: what is new in `Names`, and then `Body`.
  void send(unsigned Function, Stage At, Tables &Names, const Writer &Body) const;
  /// Waits for the host's answer. If the host has given up, the process ends instead.
  Reader receive() const { return Host.receive(); }

  Carried &carried(const llvm::MachineFunction &MF);
  void forget(const llvm::MachineFunction &MF) { Functions.erase(&MF.getFunction()); }

  Channel Host;
  GlobalNumbers Unnamed;
  Captures Captured;
  /// By stage, the last instance of its hook. LLVM makes one each time that it adds the pass
  /// before it, and x86-64 allocates registers twice.
  std::map<Stage, const llvm::Pass *> Active;
  /// No constant of a real location is taken for a marker.
  uint64_t NextMarker = uint64_t{1} << 32;
  /// Whether the pipeline has LLVM's outliner.
  bool Outlines = false;
  /// Set while code is generated.
  std::shared_ptr<Printing> Printer;

private:
  void greet(const llvm::Module &M, bool Optimises);
  void beginCode(const llvm::MachineFunction &MF);

  bool Served = false, HasCode = false;
  unsigned FunctionCount = 0;
  /// The optimiser deletes functions, and another may get the same address.
  struct StaysWithKey : llvm::ValueMapConfig<const llvm::Function *> {
    enum : uint8_t { FollowRAUW = false };
  };
  llvm::ValueMap<const llvm::Function *, unsigned, StaysWithKey> Numbers;
  llvm::DenseMap<const llvm::Function *, std::unique_ptr<Carried>> Functions;
};

/// Whether the function has debug info that describes variables.
inline bool hasVariables(const llvm::Function &F) {
  const llvm::DISubprogram *Subprogram = F.getSubprogram();
  return Subprogram && Subprogram->getUnit() &&
         Subprogram->getUnit()->getEmissionKind() == llvm::DICompileUnit::FullDebug;
}

// hooks.cpp
/// Whether the host is to see the function.
bool describesVariables(const llvm::MachineFunction &MF);

// courier.cpp
/// Adds the pass that takes the object to the host and back, or tells it of the `Obstacle`.
void addCourier(llvm::TargetMachine &TM, llvm::legacy::PassManagerBase &Passes,
                llvm::StringRef Obstacle);

} // namespace mirpipe

// The code that LLVM's outliner takes out of a function. See docs/objects.md.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/TargetPassConfig.h>

namespace mirpipe {

/// For a call of outlined code, how many instructions the host saw in its place.
using StandIns = llvm::DenseMap<const llvm::MachineInstr *, unsigned>;

/// Keeps what each call of outlined code replaced, so that the host can follow values through it.
class Outlined final : llvm::MachineFunction::Delegate {
public:
  /// Just before the outliner, which would delete the debug instructions in what it moves.
  void watch(llvm::MachineFunction &MF);
  /// Just after it.
  void settle(llvm::MachineFunction &MF);

  /// Puts the replaced code back in place of each call, until `collapse`.
  void expand(llvm::MachineFunction &MF);
  StandIns collapse();

private:
  using Run = llvm::SmallVector<llvm::MachineInstr *, 2>;

  /// What the outliner put in place of one sequence.
  struct Replacement {
    llvm::MachineInstr *First = nullptr, *Call = nullptr;
    /// Whether it pushes the return address, so that the old code's stack offsets are wrong.
    bool MovesStack = false;
    bool HasRemoved = false;
  };

  /// Copies of the old code, with the debug instructions among them.
  struct Sequence {
    Run Code;
    /// Whether the code would mislead the host, which then sees the call.
    bool IsOpaque = false;
  };

  /// A call while it is expanded: the instructions around the old code. The last may be the call.
  struct Expansion {
    llvm::MachineInstr *Call, *First, *Last;
  };

  void MF_HandleInsertion(llvm::MachineInstr &MI) override;
  void MF_HandleRemoval(llvm::MachineInstr &MI) override;
  static Expansion expand(llvm::MachineInstr &Call, const Sequence &Old);

  /// While the outliner runs, the debug instructions before each instruction and at each block's
  /// end.
  llvm::DenseMap<const void *, Run> Waiting;
  bool IsWatching = false;
  Replacement Current;
  llvm::DenseMap<const llvm::MachineInstr *, Sequence> Sequences;
  std::vector<Expansion> Expansions;
};

/// Adds the passes that call `Outlined::watch` and `Outlined::settle`.
void watchOutliner(llvm::TargetPassConfig &Config);

} // namespace mirpipe

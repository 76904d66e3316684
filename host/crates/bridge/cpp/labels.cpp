// Keeps LLVM's code the same when the host emits the debug instructions after allocation.
//
// LLVM sinks a copy to just past the labels that start a block, and a debug instruction ends that
// search early. So the side of such a label on which debug instructions stand decides the code,
// and must be the side that LLVM's own `livedebugvars` would have chosen. Labels emit no bytes,
// so a move across them changes no location.
//
// LLVM's choice is after the labels. With instruction references there are two exceptions: a
// lowered PHI goes first, and a run whose preceding instruction was deleted stays where it is.
#include "bridge.h"

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

using namespace llvm;

namespace mirpipe {

LabelOrder::LabelOrder(const MachineFunction &MF)
    : UsedReferences(MF.useDebugInstrRef()), LastNumber(MF.DebugInstrNumberingCount) {}

void LabelOrder::note(const MachineFunction &MF) {
  if (!UsedReferences)
    return;
  for (const auto &Phi : MF.DebugPHIPositions)
    if (Phi.first <= LastNumber)
      Phis.insert(Phi.first);
  for (const MachineBasicBlock &MBB : MF) {
    bool AfterCode = false, Stays = false;
    for (const MachineInstr &MI : MBB) {
      if (MI.isPosition() && std::exchange(Stays, false))
        Preceded.insert(&MI);
      Stays |= AfterCode && (MI.isNonListDebugValue() || MI.isDebugRef() || MI.isDebugPHI());
      AfterCode |= !MI.isDebugInstr();
    }
  }
}

bool LabelOrder::goesFirst(const MachineInstr &MI) const {
  return MI.isDebugPHI() && Phis.contains(MI.getOperand(1).getImm()) &&
         (MI.getOperand(0).isFI() || MI.getOperand(0).getReg());
}

void LabelOrder::restore(MachineFunction &MF) const {
  for (MachineBasicBlock &MBB : MF) {
    SmallVector<MachineInstr *> Labels, Debug;
    auto End = MBB.begin();
    for (; End != MBB.end() && (End->isPosition() || End->isDebugInstr()); ++End)
      (End->isPosition() ? Labels : Debug).push_back(&*End);
    if (Labels.empty())
      continue;
    auto *Stop =
        any_of(Debug, [&](const MachineInstr *MI) { return goesFirst(*MI); })
            ? Labels.begin()
            : find_if(Labels, [&](const MachineInstr *MI) { return Preceded.contains(MI); });
    MachineBasicBlock::iterator Before = Stop == Labels.end() ? End : *Stop;
    for (MachineInstr *MI : Debug)
      MBB.insert(Before, MBB.remove(MI));
    if (Debug.empty() && Stop != Labels.end())
      BuildMI(MBB, Before, DebugLoc(), MF.getSubtarget().getInstrInfo()->get(TargetOpcode::DBG_PHI))
          .addReg(Register())
          .addImm(MF.getNewDebugInstrNum());
  }
}

/// Moves each run of `DBG_PHI $noreg` past the CFI directive that follows it. AArch64 schedules
/// nothing across the instruction before a directive, but overlooks that if a debug instruction
/// stands between them. LLVM makes no such `DBG_PHI` itself, so one of ours would change the code.
void stepAside(MachineFunction &MF) {
  for (MachineBasicBlock &Block : MF) {
    MachineBasicBlock::iterator Run = Block.begin();
    for (MachineInstr &MI : make_early_inc_range(Block)) {
      if (MI.isDebugPHI() && MI.getOperand(0).isReg() && !MI.getOperand(0).getReg())
        continue;
      if (MI.isCFIInstruction() && &*Run != &MI)
        Block.splice(Run, &Block, MI);
      else
        Run = std::next(MachineBasicBlock::iterator(MI));
    }
  }
}

} // namespace mirpipe

// Encodes what LLVM knows around register allocation that the instructions do not show.
#include "bridge.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>

using namespace llvm;

namespace mirpipe {

static unsigned numberOf(SlotIndexes &Indexes, SlotIndex Index) {
  return Indexes.getZeroIndex().distance(Index);
}

SentPositions writePositions(Writer &Out, const Snapshot &Function, SlotIndexes &Indexes) {
  SentPositions Sent;
  auto Send = [&](SlotIndex Index) {
    Sent.emplace_back(Index, numberOf(Indexes, Index));
    Out.id(Sent.back().second);
  };
  for (const MachineBasicBlock *MBB : Function.Blocks) {
    Send(Indexes.getMBBStartIdx(MBB));
    for (const MachineInstr &MI : MBB->instrs()) {
      if (!MI.isDebugInstr() && Indexes.hasIndex(MI))
        Send(Indexes.getInstructionIndex(MI, /*IgnoreBundle=*/true));
      else
        Out.id(None);
    }
  }
  Send(Indexes.getLastIndex());
  return Sent;
}

void writePhiTable(Writer &Out, const Snapshot &Function) {
  // An entry may outlive its block.
  DenseMap<const MachineBasicBlock *, Id> Blocks;
  for (const MachineBasicBlock *MBB : Function.Blocks)
    Blocks[MBB] = Function.block(*MBB);
  Out.number(Function.MF.DebugPHIPositions.size());
  for (const auto &[Number, Position] : Function.MF.DebugPHIPositions) {
    Out.number(Number);
    Out.id(Blocks.lookup_or(Position.MBB, None));
    writeRegister(Out, Position.Reg);
    Out.number(Position.SubReg);
  }
}

void writeAllocation(Writer &Out, const Snapshot &Function, VirtRegMap &Map, SlotIndexes &Indexes,
                     const SentPositions &Before) {
  // Registers made since the map last grew have no entry yet.
  Map.grow();
  for (unsigned Index = 0; Index < Function.MF.getRegInfo().getNumVirtRegs(); ++Index) {
    Register Reg = Register::index2VirtReg(Index);
    writeRegister(Out, Map.getOriginal(Reg));
    writeRegister(Out, Map.getPhys(Reg));
    Out.id(Function.slot(Map.getStackSlot(Reg)));
  }
  Out.number(Before.size());
  for (const auto &[Index, Number] : Before) {
    Out.number(Number);
    Out.number(numberOf(Indexes, Index));
  }
}

} // namespace mirpipe

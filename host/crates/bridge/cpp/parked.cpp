// Takes debug instructions out of a function, notices what each pass changes, and puts them back.
#include "parked.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/PseudoSourceValue.h>
#include <llvm/CodeGen/TargetFrameLowering.h>

using namespace llvm;

namespace mirpipe::parked {
namespace {

// LLVM gives the address of what it deletes to the next thing that it makes. So each known block
// carries a flag that only Windows' exception tables read, and each known instruction one that only
// the assembly printer could. Neither is copied, and neither depends on the debug instructions.
constexpr uint8_t KnownFlag = 0x80;
void forget(MachineInstr &MI) {
  uint8_t Others = MI.getAsmPrinterFlags() & ~KnownFlag;
  MI.clearAsmPrinterFlags();
  MI.setAsmPrinterFlag(Others);
}
void setKnown(MachineBasicBlock &MBB, bool Known) { MBB.setIsCleanupFuncletEntry(Known); }
bool isKnown(const MachineBasicBlock &MBB) { return MBB.isCleanupFuncletEntry(); }

/// The spill slots that `MI` stores to.
SmallVector<Register, 2> slotsWritten(const MachineInstr &MI) {
  SmallVector<Register, 2> Slots;
  for (const MachineMemOperand *Access : MI.memoperands()) {
    const auto *Slot = dyn_cast_or_null<FixedStackPseudoSourceValue>(Access->getPseudoValue());
    if (Slot && Access->isStore() && Slot->getFrameIndex() >= 0)
      Slots.push_back(Register::index2StackSlot(Slot->getFrameIndex()));
  }
  return Slots;
}

size_t registerDigest(const MachineBasicBlock &MBB) {
  size_t Digest = 0;
  for (const auto &LiveIn : MBB.liveins_dbg())
    Digest = (Digest * 31) + LiveIn.PhysReg.id();
  for (const MachineInstr &MI : MBB.instrs()) {
    for (const MachineOperand &MO : MI.all_defs())
      Digest = (Digest * 31) + MO.getReg().id();
    for (Register Slot : slotsWritten(MI))
      Digest = (Digest * 31) + Slot.id();
  }
  return Digest;
}

Writes writesOf(const MachineInstr &MI, const TargetInstrInfo &TII) {
  Writes Result;
  for (const auto &[Index, MO] : enumerate(MI.operands())) {
    if (MO.isRegMask())
      Result.Mask = MO.getRegMask();
    else if (MO.isReg() && MO.isDef() && MO.getReg().isPhysical())
      Result.Operands.emplace_back(Index, MO.getReg());
  }
  for (Register Slot : slotsWritten(MI))
    Result.Operands.emplace_back(MI.getNumOperands(), Slot);
  if (auto Copy = TII.isCopyInstr(MI); Copy && Copy->Source->getReg().isPhysical()) {
    Result.CopiedTo = Copy->Destination->getReg();
    Result.CopiedFrom = Copy->Source->getReg();
  }
  return Result;
}

/// Makes the stack object in `MO` its base register, and adds its offset in the expression.
void lowerSlot(MachineInstr &MI, MachineOperand &MO, const MachineFunction &MF) {
  const TargetSubtargetInfo &Target = MF.getSubtarget();
  Register Base;
  SmallVector<uint64_t, 8> Address;
  Target.getRegisterInfo()->getOffsetOpcodes(
      Target.getFrameLowering()->getFrameIndexReference(MF, MO.getIndex(), Base), Address);
  const DIExpression *Expression = MI.getDebugExpression();
  // Without this, an offset would turn the address itself into the memory at that address.
  bool IsValue = MI.isNonListDebugValue() && !MI.isDebugOffsetImm() && !Expression->isComplex();
  if (MI.isDebugOffsetImm() && Expression->isImplicit()) {
    uint64_t Bytes = MF.getFrameInfo().getObjectSize(MO.getIndex());
    Address.append({dwarf::DW_OP_deref_size, Bytes});
    MI.getDebugOffset().ChangeToRegister(Register(), /*isDef=*/false);
  }
  MI.getDebugExpressionOp().setMetadata(
      DIExpression::appendOpsToArg(Expression, Address, MI.getDebugOperandIndex(&MO), IsValue));
  MO.ChangeToRegister(Base, /*isDef=*/false);
}

/// `MI` as it must be once the frame is laid out.
MachineInstr *withFrame(MachineInstr *MI, MachineFunction &MF) {
  auto IsGone = [&](const MachineOperand &MO) {
    return MO.isFI() && MF.getFrameInfo().isDeadObjectIndex(MO.getIndex());
  };
  if (any_of(MI->operands(), IsGone))
    return undefined(*MI, MF);
  if (MI->isDebugPHI() || none_of(MI->operands(), [](const auto &MO) { return MO.isFI(); }))
    return MI;
  MI = MF.CloneMachineInstr(MI);
  for (MachineOperand &MO : MI->debug_operands())
    if (MO.isFI())
      lowerSlot(*MI, MO, MF);
  return MI;
}

} // namespace

bool counts(const MachineInstr &MI) {
  bool IsJump = MI.isBranch(MachineInstr::IgnoreBundle) && !MI.isCall() && !MI.isIndirectBranch();
  return !IsJump && !MI.isPHI() && !MI.isMetaInstruction();
}

Traits::Traits(const MachineInstr &MI)
    : Shape(MI.getOpcode()), Location(MI.getDebugLoc()), Number(MI.peekDebugInstrNum()),
      IsCall(MI.isCall()), Counts(counts(MI)) {
  for (const MachineOperand &MO : MI.explicit_operands()) {
    if (MO.isReg() && MO.getReg().isPhysical())
      Shape = hash_combine(Shape, MO.getReg().id());
    else if (MO.isImm() || MO.isGlobal() || MO.isFI() || MO.isCPI())
      Shape = hash_combine(Shape, MO);
  }
}

bool isNew(const MachineInstr *MI) { return !(MI->getAsmPrinterFlags() & KnownFlag); }

bool namesVirtualRegister(const MachineInstr &MI) {
  return any_of(MI.operands(),
                [](const auto &MO) { return MO.isReg() && MO.getReg().isVirtual(); });
}

Register placeOf(const MachineOperand &MO, const MachineFunction &MF) {
  if (MO.isFI() && MO.getIndex() >= 0 && MF.getFrameInfo().isSpillSlotObjectIndex(MO.getIndex()))
    return Register::index2StackSlot(MO.getIndex());
  bool IsPlace = MO.isReg() && MO.getReg().isPhysical() && !MF.getRegInfo().isReserved(MO.getReg());
  return IsPlace ? MO.getReg() : Register();
}

bool overwrites(const MachineInstr &MI, Register Place) {
  return Place.isStack() ? is_contained(slotsWritten(MI), Place)
                         : MI.modifiesRegister(Place, MI.getMF()->getSubtarget().getRegisterInfo());
}

MachineInstr *undefined(const MachineInstr &MI, MachineFunction &MF) {
  if (MI.isDebugLabel())
    return nullptr;
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  if (MI.isDebugPHI())
    return BuildMI(MF, DebugLoc(), TII.get(TargetOpcode::DBG_PHI))
        .addReg(Register())
        .addImm(MI.getOperand(1).getImm());
  return BuildMI(MF, MI.getDebugLoc(), TII.get(TargetOpcode::DBG_VALUE), /*IsIndirect=*/false,
                 Register(), MI.getDebugVariable(),
                 DIExpression::convertToUndefExpression(MI.getDebugExpression()));
}

Function::Function(MachineFunction &MF)
    : MF(MF), HadVirtualRegisters(MF.getRegInfo().getNumVirtRegs()) {
  for (MachineBasicBlock &MBB : MF) {
    Placement Debug;
    unsigned Gap = 0;
    for (MachineInstr &MI : make_early_inc_range(MBB.instrs())) {
      if (MI.isDebugInstr())
        Debug.push_back({Gap, MI.removeFromBundle()});
      else
        ++Gap;
    }
    Blocks[&MBB] = record(MBB, std::move(Debug));
  }
  MF.setDelegate(this);
}

std::unique_ptr<Block> Function::record(MachineBasicBlock &MBB, Placement Debug) const {
  auto Result = std::make_unique<Block>();
  Result->MBB = &MBB;
  Result->Debug = std::move(Debug);
  Result->Successors.assign(MBB.succ_begin(), MBB.succ_end());
  append_range(Result->Code, make_pointer_range(MBB.instrs()));
  setKnown(MBB, true);
  for (MachineInstr *MI : Result->Code)
    MI->setAsmPrinterFlag(KnownFlag);
  auto NamesRegister = [&](const Placed &Each) {
    return any_of(Each.MI->operands(), [&](const auto &MO) { return placeOf(MO, MF).isValid(); });
  };
  if (any_of(Result->Debug, NamesRegister)) {
    for (const MachineInstr *MI : Result->Code)
      Result->Written.push_back(writesOf(*MI, *MF.getSubtarget().getInstrInfo()));
    for (const auto &LiveIn : MBB.liveins_dbg())
      Result->LiveIns.push_back(LiveIn.PhysReg);
    Result->RegisterDigest = registerDigest(MBB);
  }
  return Result;
}

Traits Function::traitsOf(const MachineInstr *Old) const {
  return wasErased(Old) ? Removed.lookup(Old) : Traits(*Old);
}

unsigned Function::resolve(unsigned Number, unsigned Operand) const {
  for (const auto &Each : drop_begin(MF.DebugValueSubstitutions, Indexed))
    Substituted[Each.Src] = Each.Dest;
  Indexed = MF.DebugValueSubstitutions.size();
  std::pair Reference(Number, Operand);
  for (size_t Steps = 0; Steps < Indexed && Substituted.contains(Reference); ++Steps)
    Reference = Substituted[Reference];
  return Reference.first;
}

const Block *Function::earlier(const MachineBasicBlock &Now) const {
  return isKnown(Now) ? &before(&Now) : nullptr;
}

bool Function::keepsSuccessors(const Block &Old, const MachineBasicBlock &Now) const {
  return std::is_permutation(Now.succ_begin(), Now.succ_end(), Old.Successors.begin(),
                             Old.Successors.end()) &&
         all_of(Now.successors(), [](const MachineBasicBlock *Each) { return isKnown(*Each); });
}

bool Function::matches(const Block &Old) const {
  auto Next = Old.Code.begin();
  for (const MachineInstr &MI : Old.MBB->instrs()) {
    if (Next == Old.Code.end() || *Next != &MI || isNew(&MI))
      return false;
    ++Next;
  }
  return Next == Old.Code.end() && keepsSuccessors(Old, *Old.MBB) &&
         (!Old.RegisterDigest || Old.RegisterDigest == registerDigest(*Old.MBB));
}

void Function::findErased() {
  for (const auto &[MBB, Old] : Blocks)
    if (!isUnchanged(*Old))
      Erased.insert_range(Old->Code);
  for (const MachineBasicBlock &MBB : MF)
    if (!isKnown(MBB) || !isUnchanged(before(&MBB)))
      for (const MachineInstr &MI : MBB.instrs())
        if (!isNew(&MI))
          Erased.erase(&MI);
}

void Function::catchUp() {
  auto Stands = [&](const MachineBasicBlock &MBB) { return isKnown(MBB) && matches(before(&MBB)); };
  if (!all_of(MF, Stands)) {
    for (const MachineBasicBlock &MBB : make_filter_range(MF, Stands))
      Unchanged.insert(&before(&MBB));
    findErased();
    auto Changed = followPaths(*this);
    decltype(Blocks) Now(MF.size());
    for (MachineBasicBlock &MBB : MF) {
      auto Found = Changed.find(&MBB);
      Now[&MBB] =
          Found == Changed.end() ? std::move(Blocks[&MBB]) : record(MBB, std::move(Found->second));
    }
    Blocks = std::move(Now);
  }
  MergedSlots = false;
  Unchanged.clear();
  Erased.clear();
  Removed.clear();
  HadVirtualRegisters = MF.getRegInfo().getNumVirtRegs();
  MF.resetDelegate(this);
  MF.setDelegate(this);
}

void Function::lendDelegate() {
  MF.resetDelegate(this);
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB.instrs())
      MF_HandleRemoval(MI);
}

void Function::putBack(bool HasFrame) {
  MF.resetDelegate(this);
  for (MachineBasicBlock &MBB : MF) {
    const Block &Known = before(&MBB);
    setKnown(MBB, false);
    for (MachineInstr *MI : Known.Code)
      forget(*MI);
    for (auto [Gap, MI] : Known.Debug) {
      while (Gap < Known.Code.size() && Known.Code[Gap]->isBundledWithPred())
        ++Gap;
      if (HasFrame)
        MI = withFrame(MI, MF);
      MBB.insert(Gap < Known.Code.size() ? Known.Code[Gap]->getIterator() : MBB.instr_end(),
                 MI->getParent() ? MF.CloneMachineInstr(MI) : MI);
    }
  }
}

void Function::watchSlots() {
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB.instrs())
      for (const auto &[Index, MO] : enumerate(MI.operands()))
        if (MO.isFI())
          SlotUses.emplace_back(MO.getIndex(), &MI, Index);
}

void Function::followSlots() {
  DenseMap<int, int> Now;
  for (auto [Slot, MI, Index] : std::exchange(SlotUses, {}))
    if (!Removed.contains(MI))
      Now[Slot] = MI->getOperand(Index).getIndex();
  DenseSet<int> Reused;
  for (auto [Slot, Merged] : Now)
    Reused.insert(Merged);
  auto Follow = [&](MachineInstr *MI) {
    for (unsigned Index = 0; Index < MI->getNumOperands(); ++Index) {
      if (!MI->getOperand(Index).isFI())
        continue;
      int Slot = MI->getOperand(Index).getIndex();
      if (!Now.contains(Slot) &&
          (Reused.contains(Slot) || MF.getFrameInfo().isDeadObjectIndex(Slot)))
        return undefined(*MI, MF);
      MI = MF.CloneMachineInstr(MI);
      MI->getOperand(Index).setIndex(Now.lookup_or(Slot, Slot));
    }
    return MI;
  };
  for (const MachineBasicBlock &MBB : MF)
    for (Placed &Each : Blocks[&MBB]->Debug)
      Each.MI = Follow(Each.MI);
  MergedSlots = true;
}

} // namespace mirpipe::parked

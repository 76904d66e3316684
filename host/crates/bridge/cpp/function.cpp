// Encodes what surrounds a function's instructions: frame, registers, constants, substitutions.
#include "bridge.h"

#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Function.h>

using namespace llvm;

namespace mirpipe {

Snapshot::Snapshot(MachineFunction &MF, Tables &Names)
    : MF(MF), Names(Names), BlockIds(MF.getNumBlockIDs(), None) {
  for (MachineBasicBlock &MBB : MF) {
    BlockIds[MBB.getNumber()] = Blocks.size();
    Blocks.push_back(&MBB);
    for (MachineInstr &MI : MBB.instrs())
      Instructions.push_back(&MI);
    Starts.push_back(Instructions.size());
  }
}

Id Snapshot::slot(int FrameIndex) const {
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  bool Exists = FrameIndex >= Frame.getObjectIndexBegin() && FrameIndex < Frame.getObjectIndexEnd();
  return Exists ? FrameIndex - Frame.getObjectIndexBegin() : None;
}

void writeRegisterNames(Writer &Out, const TargetRegisterInfo &TRI) {
  Out.number(TRI.getNumRegs() - 1);
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
    Out.text(StringRef(TRI.getName(Reg)).lower());
  Out.number(TRI.getNumSubRegIndices() - 1);
  for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index)
    Out.text(TRI.getSubRegIndexName(Index));
}

namespace {

enum class SlotKind : uint8_t { Object, Spill, Argument, Unplaced };

SlotKind slotKind(const MachineFrameInfo &Frame, int Index) {
  if (Frame.isDeadObjectIndex(Index) || Frame.isVariableSizedObjectIndex(Index) ||
      Frame.getStackID(Index) != TargetStackID::Default)
    return SlotKind::Unplaced;
  if (Frame.isSpillSlotObjectIndex(Index))
    return SlotKind::Spill;
  bool Private = Frame.isFixedObjectIndex(Index) && !Frame.isAliasedObjectIndex(Index);
  return Private ? SlotKind::Argument : SlotKind::Object;
}

void writeObject(Writer &Out, const MachineFunction &MF, int Index, Register Saves, Stage At) {
  const MachineFrameInfo &Frame = MF.getFrameInfo();
  SlotKind Kind = slotKind(Frame, Index);
  Register Base;
  StackOffset Distance;
  if (At == Stage::Final && Kind != SlotKind::Unplaced)
    Distance = MF.getSubtarget().getFrameLowering()->getFrameIndexReference(MF, Index, Base);
  if (Distance.getScalable())
    Kind = SlotKind::Unplaced;
  bool Dead = Frame.isDeadObjectIndex(Index), Placed = Kind != SlotKind::Unplaced;
  Out.tag(Saves && Placed ? SlotKind::Spill : Kind);
  Out.number(Index < 0);
  Out.number(Index < 0 ? Index - Frame.getObjectIndexBegin() : Index);
  Out.integer(Dead ? 0 : Frame.getObjectOffset(Index));
  Out.number(Dead ? 0 : Frame.getObjectSize(Index));
  writeRegister(Out, Saves);
  writeRegister(Out, Placed ? Base : Register());
  Out.integer(Placed ? Distance.getFixed() : 0);
}

void writeFrame(Writer &Out, const Snapshot &Function, Stage At) {
  const MachineFrameInfo &Frame = Function.MF.getFrameInfo();
  DenseMap<int, Register> Saves;
  for (const CalleeSavedInfo &Saved : Frame.getCalleeSavedInfo())
    if (!Saved.isSpilledToReg())
      Saves[Saved.getFrameIdx()] = Saved.getReg();
  Out.number(Frame.getStackSize());
  const llvm::Function &Source = Function.MF.getFunction();
  Out.number(Source.hasFnAttribute(Attribute::NoRedZone) ||
             Source.getCallingConv() == CallingConv::Win64);
  Out.number(Frame.getNumObjects());
  for (int Index = Frame.getObjectIndexBegin(); Index < Frame.getObjectIndexEnd(); ++Index)
    writeObject(Out, Function.MF, Index, Saves.lookup(Index), At);

  auto Variables = make_filter_range(Function.MF.getVariableDbgInfo(), [&](const auto &Each) {
    return Each.Var && Each.Loc && Each.inStackSlot() && Function.slot(Each.getStackSlot()) != None;
  });
  Out.number(std::distance(Variables.begin(), Variables.end()));
  for (const auto &Each : Variables) {
    Out.id(Function.Names.variable(Each.Var, Each.Loc));
    Out.id(Function.slot(Each.getStackSlot()));
    writeExpression(Out, Each.Expr);
    Out.id(Function.Names.location(Each.Loc));
  }
}

void writeRegisters(Writer &Out, const Snapshot &Function) {
  const MachineRegisterInfo &MRI = Function.MF.getRegInfo();
  DenseMap<const TargetRegisterClass *, Id> Classes{{nullptr, None}};
  Out.number(MRI.getNumVirtRegs());
  for (unsigned Index = 0; Index < MRI.getNumVirtRegs(); ++Index) {
    auto [Class, IsNew] =
        Classes.try_emplace(MRI.getRegClassOrNull(Register::index2VirtReg(Index)));
    if (IsNew) {
      StringRef Name = MRI.getTargetRegisterInfo()->getRegClassName(Class->first);
      Class->second = Function.Names.string(Name.lower());
    }
    Out.id(Class->second);
  }
  Out.number(MRI.liveins().size());
  for (const auto &LiveIn : MRI.liveins())
    writeRegister(Out, LiveIn.first);
}

/// Appends a number's bytes, lowest first, unless it is no number of whole bytes.
bool appendScalar(std::string &Bytes, const Constant *Value) {
  APInt Bits;
  if (const auto *Integer = dyn_cast_or_null<ConstantInt>(Value))
    Bits = Integer->getValue();
  else if (const auto *Float = dyn_cast_or_null<ConstantFP>(Value))
    Bits = Float->getValueAPF().bitcastToAPInt();
  else if (isa_and_nonnull<UndefValue>(Value) && Value->getType()->getScalarSizeInBits())
    Bits = APInt(Value->getType()->getScalarSizeInBits(), 0); // as the printer emits it
  if (Bits.getBitWidth() % 8)
    return false;
  for (unsigned Bit = 0; Bit < Bits.getBitWidth(); Bit += 8)
    Bytes.push_back(static_cast<char>(Bits.extractBitsAsZExtValue(8, Bit)));
  return true;
}

std::string poolBytes(const MachineConstantPoolEntry &Entry) {
  if (Entry.isMachineConstantPoolEntry())
    return {};
  const Constant *Value = Entry.Val.ConstVal;
  const auto *Vector = dyn_cast<FixedVectorType>(Value->getType());
  std::string Bytes;
  for (unsigned Index = 0; Index < (Vector ? Vector->getNumElements() : 1); ++Index)
    if (!appendScalar(Bytes, Vector ? Value->getAggregateElement(Index) : Value))
      return {};
  return Bytes;
}

} // namespace

void writeFunction(Writer &Out, const Snapshot &Function, Stage At) {
  const MachineFunction &MF = Function.MF;
  Out.text(MF.getName());
  Out.id(Function.Names.scope(MF.getFunction().getSubprogram(), nullptr));
  Out.number(MF.useDebugInstrRef());
  Out.number(MF.DebugInstrNumberingCount);
  writeRegisters(Out, Function);
  writeFrame(Out, Function, At);

  const auto &Pool = MF.getConstantPool()->getConstants();
  Out.number(Pool.size());
  for (const MachineConstantPoolEntry &Entry : Pool)
    Out.text(MF.getDataLayout().isLittleEndian() ? poolBytes(Entry) : "");

  Out.number(MF.DebugValueSubstitutions.size());
  for (const auto &Each : MF.DebugValueSubstitutions)
    for (unsigned Field :
         {Each.Src.first, Each.Src.second, Each.Dest.first, Each.Dest.second, Each.Subreg})
      Out.number(Field);
  writeBlocks(Out, Function);
}

} // namespace mirpipe

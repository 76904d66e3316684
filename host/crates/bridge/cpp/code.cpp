// Encodes blocks and instructions.
#include "bridge.h"

#include <llvm/CodeGen/PseudoSourceValue.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Constants.h>

using namespace llvm;

namespace mirpipe {

void writeRegister(Writer &Out, Register Reg) {
  Out.number(Reg.isVirtual() ? (uint64_t{Reg.virtRegIndex()} * 2) + 1 : uint64_t{Reg.id()} * 2);
}

void writeConstant(Writer &Out, const APInt &Bits, bool IsFloat) {
  Out.number(Bits.getBitWidth());
  Out.number(IsFloat);
  Out.number(Bits.getRawData()[0]);
  Out.number(Bits.getNumWords() > 1 ? Bits.getRawData()[1] : 0);
}

void writeExpression(Writer &Out, const DIExpression *Expression) {
  ArrayRef<uint64_t> Elements = Expression ? Expression->getElements() : ArrayRef<uint64_t>();
  Out.number(Elements.size());
  for (uint64_t Element : Elements)
    Out.number(Element);
}

namespace {

/// Packs conditions into bits, the first one lowest.
template <typename... Bool> unsigned bitsOf(Bool... Conditions) {
  unsigned Bits = 0, Next = 0;
  ((Bits |= static_cast<unsigned>(Conditions) << Next++), ...);
  return Bits;
}

class CodeWriter {
public:
  CodeWriter(Writer &Out, const Snapshot &Function)
      : Out(Out), Function(Function), Names(Function.Names),
        TII(*Function.MF.getSubtarget().getInstrInfo()),
        TRI(*Function.MF.getSubtarget().getRegisterInfo()) {}

  void block(const MachineBasicBlock &MBB) {
    Out.number(MBB.getNumber());
    Out.id(Names.blockName(MBB.getBasicBlock()));
    Out.number(MBB.isEHPad() || MBB.isInlineAsmBrIndirectTarget());
    Out.number(MBB.succ_size());
    for (const MachineBasicBlock *Successor : MBB.successors())
      Out.id(Function.block(*Successor));
    auto LiveIns = MBB.liveins_dbg();
    Out.number(std::distance(LiveIns.begin(), LiveIns.end()));
    for (const auto &LiveIn : LiveIns)
      writeRegister(Out, LiveIn.PhysReg);
    ArrayRef<MachineInstr *> All = Function.instructions(MBB);
    Out.number(All.size());
    for (const MachineInstr *MI : All)
      instruction(*MI);
  }

private:
  /// Most operands are registers, so their flags are added to their tag.
  enum class Operand : uint8_t { Imm, Block, Slot, Symbol, Pool, Mask, Other, Reg };

  void instruction(const MachineInstr &MI) {
    if (MI.getDebugLoc().get() != Last.first)
      Last = {MI.getDebugLoc(), Names.location(MI.getDebugLoc())};
    Out.id(Last.second);
    if (MI.isDebugValueLike()) {
      value(MI);
    } else if (MI.isDebugLabel()) {
      Out.tag(InstKind::Label);
      Out.id(Names.label(MI.getDebugLabel(), MI.getDebugLoc()));
    } else if (MI.isDebugPHI()) {
      Out.tag(InstKind::Phi);
      debugOperand(MI.getOperand(0));
      Out.number(MI.getOperand(1).getImm());
      Out.number(MI.getNumOperands() > 2 ? MI.getOperand(2).getImm() : 0);
    } else {
      code(MI);
    }
  }

  void value(const MachineInstr &MI) {
    Out.tag(InstKind::Value);
    Out.id(Names.variable(MI.getDebugVariable(), MI.getDebugLoc()));
    if (MI.isNonListDebugValue())
      Out.tag(MI.isDebugOffsetImm() ? DebugForm::Indirect : DebugForm::Direct);
    else
      Out.tag(MI.isDebugRef() ? DebugForm::InstrRef : DebugForm::List);
    writeExpression(Out, MI.getDebugExpression());
    Out.number(MI.getNumDebugOperands());
    for (const MachineOperand &MO : MI.debug_operands())
      debugOperand(MO);
  }

  void debugOperand(const MachineOperand &MO) {
    if (MO.isReg() && MO.getReg()) {
      Out.tag(DebugOperand::Reg);
      writeRegister(Out, MO.getReg());
      Out.number(MO.getSubReg());
    } else if (MO.isImm()) {
      Out.tag(DebugOperand::Imm);
      Out.integer(MO.getImm());
    } else if (MO.isCImm() && MO.getCImm()->getBitWidth() <= 128) {
      Out.tag(DebugOperand::Constant);
      writeConstant(Out, MO.getCImm()->getValue(), false);
    } else if (MO.isFPImm()) {
      Out.tag(DebugOperand::Constant);
      writeConstant(Out, MO.getFPImm()->getValueAPF().bitcastToAPInt(), true);
    } else if (MO.isFI() && Function.slot(MO.getIndex()) != None) {
      Out.tag(DebugOperand::Slot);
      Out.id(Function.slot(MO.getIndex()));
    } else if (MO.isGlobal()) {
      Out.tag(DebugOperand::Symbol);
      Out.id(Names.global(*MO.getGlobal()));
      Out.integer(MO.getOffset());
    } else if (MO.isDbgInstrRef()) {
      Out.tag(DebugOperand::Ref);
      Out.number(MO.getInstrRefInstrIndex());
      Out.number(MO.getInstrRefOpIndex());
    } else {
      Out.tag(DebugOperand::Undef);
    }
  }

  void code(const MachineInstr &MI) {
    const auto &Calls = Function.MF.getCallSitesInfo();
    auto Call = MI.getDesc().isCall() ? Calls.find(&MI) : Calls.end();
    Out.tag(InstKind::Code);
    Out.id(Names.opcode(MI.getOpcode(), TII));
    Out.number(bitsOf(!emitsCode(MI), MI.getFlag(MachineInstr::FrameSetup),
                      MI.getFlag(MachineInstr::FrameDestroy), MI.isBundledWithPred(),
                      Call != Calls.end()));
    Out.number(MI.peekDebugInstrNum());
    Out.number(MI.getNumOperands());
    for (const MachineOperand &MO : MI.operands())
      operand(MO);
    Out.number(MI.getNumMemOperands());
    for (const MachineMemOperand *Access : MI.memoperands())
      memory(*Access);
    if (Call == Calls.end())
      return;
    Out.number(Call->second.ArgRegPairs.size());
    for (const auto &Argument : Call->second.ArgRegPairs) {
      Out.number(Argument.ArgNo);
      writeRegister(Out, Argument.Reg);
    }
  }

  void operand(const MachineOperand &MO) {
    if (MO.isReg()) {
      Out.number(static_cast<unsigned>(Operand::Reg) +
                 bitsOf(MO.isDef(), MO.isImplicit(), MO.isUndef(), MO.isKill(), MO.isDead(),
                        MO.isEarlyClobber(), MO.getSubReg() != 0));
      writeRegister(Out, MO.getReg());
      if (MO.getSubReg())
        Out.number(MO.getSubReg());
    } else if (MO.isImm()) {
      Out.tag(Operand::Imm);
      Out.integer(MO.getImm());
    } else if (MO.isMBB()) {
      Out.tag(Operand::Block);
      Out.id(Function.block(*MO.getMBB()));
    } else if (MO.isFI() && Function.slot(MO.getIndex()) != None) {
      Out.tag(Operand::Slot);
      Out.id(Function.slot(MO.getIndex()));
    } else if (MO.isGlobal() || MO.isSymbol() || MO.isCPI()) {
      Out.tag(MO.isCPI() ? Operand::Pool : Operand::Symbol);
      if (MO.isCPI())
        Out.id(MO.getIndex());
      else
        Out.id(MO.isGlobal() ? Names.global(*MO.getGlobal()) : Names.string(MO.getSymbolName()));
      Out.id(targetFlags(MO));
      Out.integer(MO.getOffset());
    } else if (MO.isRegMask()) {
      Out.tag(Operand::Mask);
      mask(MO.getRegMask());
    } else {
      Out.tag(Operand::Other);
      Out.id(printed(MO));
    }
  }

  Id printed(const MachineOperand &MO) {
    // LLVM would number the whole module or function to print these.
    if (MO.isMetadata())
      return Names.string("!{}");
    if (MO.isBlockAddress())
      return Names.string("blockaddress()");
    SmallString<64> Text;
    raw_svector_ostream Stream(Text);
    MO.print(Stream, &TRI);
    return Names.string(Text.str().rtrim());
  }

  Id targetFlags(const MachineOperand &MO) {
    if (!MO.getTargetFlags())
      return None;
    auto [Known, IsNew] = TargetFlags.try_emplace(MO.getTargetFlags());
    if (IsNew) {
      SmallString<64> Text;
      raw_svector_ostream Stream(Text);
      MachineOperand::printTargetFlags(Stream, MO);
      Known->second = Names.string(Text.str().split('(').second.rsplit(')').first);
    }
    return Known->second;
  }

  /// A mask's contents follow its first use.
  void mask(const uint32_t *Mask) {
    auto [Known, IsNew] = Masks.try_emplace(Mask, Masks.size());
    Out.number(Known->second);
    if (!IsNew)
      return;
    ArrayRef<const uint32_t *> Named = TRI.getRegMasks();
    size_t Index = find(Named, Mask) - Named.begin();
    Out.text(Index < Named.size() ? StringRef(TRI.getRegMaskNames()[Index]).lower() : "");
    unsigned Words = MachineOperand::getRegMaskSize(TRI.getNumRegs());
    Out.number(Words);
    for (uint32_t Word : ArrayRef(Mask, Words))
      Out.number(Word);
  }

  void memory(const MachineMemOperand &Access) {
    const auto *Stack = dyn_cast_or_null<FixedStackPseudoSourceValue>(Access.getPseudoValue());
    LocationSize Size = Access.getSize();
    uint64_t Bytes = Size.hasValue() && !Size.isScalable() ? Size.getValue().getFixedValue() : 0;
    Out.id(Stack ? Function.slot(Stack->getFrameIndex()) : None);
    Out.number(Bytes <= UINT32_MAX ? Bytes : 0);
    Out.integer(Access.getOffset());
    Out.number(bitsOf(Access.isLoad(), Access.isStore(), Access.isVolatile() || Access.isAtomic()));
  }

  Writer &Out;
  const Snapshot &Function;
  Tables &Names;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  /// Neighbours often share a location.
  std::pair<const DILocation *, Id> Last{nullptr, None};
  DenseMap<unsigned, Id> TargetFlags;
  DenseMap<const uint32_t *, unsigned> Masks;
};

} // namespace

void writeBlocks(Writer &Out, const Snapshot &Function) {
  CodeWriter Code(Out, Function);
  Out.number(Function.Instructions.size());
  Out.number(Function.Blocks.size());
  for (const MachineBasicBlock *MBB : Function.Blocks)
    Code.block(*MBB);
}

} // namespace mirpipe

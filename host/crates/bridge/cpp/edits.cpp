// Applies the host's edits. `src/edits.rs` has checked and encoded them.
#include "bridge.h"

#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Function.h>

using namespace llvm;

namespace mirpipe {
namespace {

class Editor {
public:
  Editor(Reader &In, const Snapshot &Function)
      : In(In), Function(Function), MF(Function.MF), Context(MF.getFunction().getContext()) {}

  void run() {
    MF.setUseDebugInstrRef(In.number());
    MF.setDebugInstrNumberingCount(In.number());
    for (uint64_t Left = In.number(); Left; --Left) {
      auto Source = reference(), Destination = reference();
      MF.makeDebugValueSubstitution(Source, Destination, In.number());
    }
    for (uint64_t Left = In.number(); Left; --Left) {
      MachineInstr *MI = entry(Function.Instructions, In.id());
      MI->setDebugInstrNum(In.number());
    }
    for (uint64_t Left = In.number(); Left; --Left) {
      MachineBasicBlock *MBB = entry(Function.Blocks, In.id());
      Id Next = In.id();
      auto Before =
          Next == None ? MBB->instr_end() : entry(Function.Instructions, Next)->getIterator();
      MBB->insert(Before, instruction());
    }
    for (uint64_t Left = In.number(); Left; --Left)
      entry(Function.Instructions, In.id())->eraseFromBundle();
  }

private:
  template <typename T> static const T &entry(const std::vector<T> &Table, Id Index) {
    if (Index >= Table.size())
      fail("an edit names something that the function lacks");
    return Table[Index];
  }

  MachineFunction::DebugInstrOperandPair reference() {
    unsigned Number = In.number();
    return {Number, In.number()};
  }

  MachineInstr *create(unsigned Opcode, const DILocation *Location, ArrayRef<MachineOperand> All) {
    MachineInstr *MI =
        MF.CreateMachineInstr(MF.getSubtarget().getInstrInfo()->get(Opcode), Location);
    for (const MachineOperand &Each : All)
      MI->addOperand(MF, Each);
    return MI;
  }

  MachineInstr *instruction() {
    Id Where = In.id();
    const DILocation *Location = Where == None ? nullptr : entry(Function.Names.Locations, Where);
    switch (In.tag<InstKind>()) {
    case InstKind::Value:
      return value(Location);
    case InstKind::Label: {
      const auto &Label = entry(Function.Names.Labels, In.id());
      return create(TargetOpcode::DBG_LABEL, Location ? Location : Label.Location,
                    MachineOperand::CreateMetadata(Label.Declaration));
    }
    case InstKind::Phi: {
      SmallVector<MachineOperand, 3> All{operand()};
      All.push_back(MachineOperand::CreateImm(In.integer()));
      if (int64_t Bits = In.integer(); All[0].isFI())
        All.push_back(MachineOperand::CreateImm(Bits));
      return create(TargetOpcode::DBG_PHI, Location, All);
    }
    default:
      fail("an edit inserts code");
    }
  }

  MachineInstr *value(const DILocation *Location) {
    const auto *Variable = entry(Function.Names.Variables, In.id()).Declaration;
    auto Form = In.tag<DebugForm>();
    SmallVector<uint64_t, 8> Elements(In.number());
    for (uint64_t &Element : Elements)
      Element = In.number();
    SmallVector<MachineOperand, 4> All{
        MachineOperand::CreateMetadata(Variable),
        MachineOperand::CreateMetadata(DIExpression::get(Context, Elements))};
    if (Form == DebugForm::Direct || Form == DebugForm::Indirect) {
      In.number(); // one operand
      MachineOperand Offset = Form == DebugForm::Direct ? reg(0, 0) : MachineOperand::CreateImm(0);
      All.insert(All.begin(), {operand(), Offset});
      return create(TargetOpcode::DBG_VALUE, Location, All);
    }
    for (uint64_t Left = In.number(); Left; --Left)
      All.push_back(operand());
    bool IsList = Form == DebugForm::List;
    return create(IsList ? TargetOpcode::DBG_VALUE_LIST : TargetOpcode::DBG_INSTR_REF, Location,
                  All);
  }

  static MachineOperand reg(Register Reg, unsigned Sub) {
    MachineOperand MO = MachineOperand::CreateReg(Reg, /*isDef=*/false);
    MO.setIsDebug();
    MO.setSubReg(Sub);
    return MO;
  }

  MachineOperand operand() {
    switch (In.tag<DebugOperand>()) {
    case DebugOperand::Reg: {
      uint64_t Code = In.number();
      return reg(Code % 2 ? Register::index2VirtReg(Code / 2) : Register(Code / 2), In.number());
    }
    case DebugOperand::Imm:
      return MachineOperand::CreateImm(In.integer());
    case DebugOperand::Constant:
      return constant();
    case DebugOperand::Slot:
      return MachineOperand::CreateFI(MF.getFrameInfo().getObjectIndexBegin() +
                                      static_cast<int>(In.id()));
    case DebugOperand::Symbol: {
      const GlobalValue *Global = Function.Names.Globals.lookup(In.id());
      int64_t Offset = In.integer();
      return Global ? MachineOperand::CreateGA(Global, Offset) : reg(0, 0);
    }
    case DebugOperand::Ref: {
      auto [Number, Operand] = reference();
      return MachineOperand::CreateDbgInstrRef(Number, Operand);
    }
    default:
      return reg(0, 0);
    }
  }

  MachineOperand constant() {
    unsigned Width = In.number();
    bool IsFloat = In.number();
    uint64_t Words[] = {In.number(), In.number()};
    APInt Bits(Width, Words);
    for (const fltSemantics *Format :
         {&APFloat::IEEEhalf(), &APFloat::IEEEsingle(), &APFloat::IEEEdouble(),
          &APFloat::x87DoubleExtended(), &APFloat::IEEEquad()})
      if (IsFloat && APFloat::getSizeInBits(*Format) == Width)
        return MachineOperand::CreateFPImm(ConstantFP::get(Context, APFloat(*Format, Bits)));
    return MachineOperand::CreateCImm(ConstantInt::get(Context, Bits));
  }

  Reader &In;
  const Snapshot &Function;
  MachineFunction &MF;
  LLVMContext &Context;
};

} // namespace

void applyEdits(Reader &In, const Snapshot &Function) { Editor(In, Function).run(); }

void removeDebugInstructions(const Snapshot &Function) {
  for (MachineInstr *MI : Function.Instructions)
    if (MI->isDebugInstr())
      MI->eraseFromBundle();
}

} // namespace mirpipe

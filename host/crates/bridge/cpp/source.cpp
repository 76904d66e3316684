// Encodes the IR that instruction selection started from.
#include "bridge.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace mirpipe {
namespace {

class SourceWriter {
public:
  SourceWriter(Writer &Out, const Snapshot &Function)
      : Out(Out), Names(Function.Names), F(Function.MF.getFunction()), Layout(F.getDataLayout()) {
    for (const BasicBlock &Block : F)
      for (const Instruction &I : Block)
        Numbers.try_emplace(&I, Numbers.size());
    for (const MachineBasicBlock *MBB : Function.Blocks)
      Selected[MBB->getBasicBlock()].push_back(Function.block(*MBB));
    const MachineFrameInfo &Frame = Function.MF.getFrameInfo();
    for (int Index = Frame.getObjectIndexBegin(); Index < Frame.getObjectIndexEnd(); ++Index)
      if (!Frame.isDeadObjectIndex(Index) && !Frame.isVariableSizedObjectIndex(Index))
        Slots[Frame.getObjectAllocation(Index)] = Function.slot(Index);
  }

  void function() {
    Out.number(F.arg_size());
    for (const Argument &Parameter : F.args()) {
      Out.number(width(Parameter.getType()));
      Out.number(Parameter.hasByValAttr());
    }
    Out.number(Numbers.size());
    Out.number(F.size());
    for (const BasicBlock &Block : F) {
      Out.id(Names.blockName(&Block));
      const auto &Machine = Selected[&Block];
      Out.number(Machine.size());
      for (Id Each : Machine)
        Out.id(Each);
      Out.number(Block.size());
      for (const Instruction &I : Block)
        instruction(I);
    }
    for (const Argument &Parameter : F.args())
      Out.number(getsOnlyConstants(Parameter));
  }

private:
  enum class Kind : uint8_t { Instruction, Parameter, Constant, Global, Undef, Other };
  enum class Record : uint8_t { Value, Declare, Assign, Label };

  /// Whether other modules are unlikely to call the function: it is local, or beside `main`.
  bool isPrivate() const {
    const Function *Main = F.getParent()->getFunction("main");
    return F.hasLocalLinkage() || (Main && !Main->isDeclaration() && F.hasExternalLinkage());
  }

  /// Whether the function is used only in calls that load a number for `Parameter`. After a branch,
  /// LLVM may pass a register that it has compared with the number instead.
  bool getsOnlyConstants(const Argument &Parameter) const {
    return isPrivate() && !F.use_empty() && all_of(F.uses(), [&](const Use &Each) {
             const auto *Call = dyn_cast<CallBase>(Each.getUser());
             return Call && Call->isCallee(&Each) &&
                    Call->getFunctionType() == F.getFunctionType() &&
                    Call->getParent()->isEntryBlock() &&
                    isa<ConstantInt, ConstantPointerNull>(
                        Call->getArgOperand(Parameter.getArgNo()));
           });
  }

  uint64_t width(Type *Of) const {
    bool Scalar = Of->isIntOrPtrTy() || Of->isFloatingPointTy();
    return Scalar ? Layout.getTypeSizeInBits(Of).getFixedValue() : 0;
  }

  void instruction(const Instruction &I) {
    auto Records = I.getDbgRecordRange();
    Out.number(std::distance(Records.begin(), Records.end()));
    for (const DbgRecord &Each : Records)
      record(Each);
    Out.id(opcode(I));
    Out.number(width(I.getType()));
    values(make_filter_range(I.operand_values(),
                             [](const Value *Each) { return !isa<BasicBlock>(Each); }));
    Out.id(Names.location(I.getDebugLoc()));
    Out.number(I.isVolatile() || I.isAtomic());
    Out.id(isa<AllocaInst>(I) ? Slots.lookup_or(&I, None) : None);
    addressing(I);
  }

  Id opcode(const Instruction &I) {
    const auto *Comparison = dyn_cast<ICmpInst>(&I);
    auto Predicate = Comparison ? Comparison->getPredicate() : CmpInst::BAD_ICMP_PREDICATE;
    auto [Known, IsNew] = Opcodes.try_emplace(I.getOpcode() << 8 | Predicate);
    if (IsNew)
      Known->second = Comparison
                          ? Names.string(("icmp " + CmpInst::getPredicateName(Predicate)).str())
                          : Names.string(I.getOpcodeName());
    return Known->second;
  }

  /// Writes what the constant indices of a `getelementptr` add, and the strides of any others.
  void addressing(const Instruction &I) {
    const auto *Address = dyn_cast<GetElementPtrInst>(&I);
    bool Known = Address && Address->getType()->isPointerTy() &&
                 !Address->getSourceElementType()->isScalableTy();
    Out.number(Known);
    SmallVector<int64_t> Strides;
    if (Known) {
      uint64_t Offset = 0;
      for (auto Step = gep_type_begin(Address); Step != gep_type_end(Address); ++Step) {
        const auto *Index = dyn_cast<ConstantInt>(Step.getOperand());
        Strides.push_back(
            Index ? 0
                  : static_cast<int64_t>(Step.getSequentialElementStride(Layout).getFixedValue()));
        if (StructType *Fields = Step.getStructTypeOrNull())
          Offset += Layout.getStructLayout(Fields)->getElementOffset(Index->getZExtValue());
        else if (Index)
          Offset += Index->getValue().sextOrTrunc(64).getZExtValue() *
                    Step.getSequentialElementStride(Layout).getFixedValue();
      }
      Out.integer(static_cast<int64_t>(Offset));
      if (Address->hasAllConstantIndices())
        Strides.clear();
    }
    Out.number(Strides.size());
    for (int64_t Stride : Strides)
      Out.integer(Stride);
  }

  /// LLVM has turned calls of debug intrinsics into records as it read them.
  void record(const DbgRecord &Each) {
    const DILocation *Location = Each.getDebugLoc();
    Out.id(Names.location(Location));
    if (const auto *Label = dyn_cast<DbgLabelRecord>(&Each)) {
      Out.tag(Record::Label);
      Out.id(Names.label(Label->getLabel(), Location));
      return;
    }
    const auto &Variable = cast<DbgVariableRecord>(Each);
    if (Variable.isDbgValue())
      Out.tag(Record::Value);
    else
      Out.tag(Variable.isDbgAssign() ? Record::Assign : Record::Declare);
    Out.id(Names.variable(Variable.getVariable(), Location));
    if (isa<MDNode>(Variable.getRawLocation()))
      values(ArrayRef<const Value *>{nullptr}); // `!{}`: its operand was deleted
    else
      values(Variable.location_ops());
    writeExpression(Out, Variable.getExpression());
  }

  template <typename Range> void values(const Range &All) {
    Out.number(std::distance(All.begin(), All.end()));
    for (const Value *Each : All)
      value(Each);
  }

  void value(const Value *Of) {
    if (!Of || isa<UndefValue>(Of)) {
      Out.tag(Kind::Undef);
    } else if (auto Known = Numbers.find(Of); Known != Numbers.end()) {
      Out.tag(Kind::Instruction);
      Out.id(Known->second);
    } else if (const auto *Parameter = dyn_cast<Argument>(Of)) {
      Out.tag(Kind::Parameter);
      Out.id(Parameter->getArgNo());
    } else if (uint64_t Bits = width(Of->getType()); !Bits || Bits > 128 || !constant(*Of, Bits)) {
      Out.tag(Kind::Other);
    }
  }

  bool constant(const Value &Of, unsigned Bits) {
    auto Number = [&](const APInt &Value, bool IsFloat) {
      Out.tag(Kind::Constant);
      writeConstant(Out, Value, IsFloat);
      return true;
    };
    if (const auto *Integer = dyn_cast<ConstantInt>(&Of))
      return Number(Integer->getValue(), false);
    if (const auto *Float = dyn_cast<ConstantFP>(&Of))
      return Number(Float->getValueAPF().bitcastToAPInt(), true);
    if (isa<ConstantPointerNull>(Of))
      return Number(APInt(Bits, 0), false);
    if (!isa<Constant>(Of) || !Of.getType()->isPointerTy())
      return false;
    APInt Offset(Layout.getIndexTypeSizeInBits(Of.getType()), 0);
    const auto *Global = dyn_cast<GlobalValue>(&Of);
    if (!Global)
      Global = dyn_cast<GlobalValue>(Of.stripAndAccumulateConstantOffsets(Layout, Offset, true));
    if (!Global)
      return false;
    Out.tag(Kind::Global);
    Out.id(Names.global(*Global));
    Out.integer(Offset.getSExtValue());
    return true;
  }

  Writer &Out;
  Tables &Names;
  const llvm::Function &F;
  const DataLayout &Layout;
  DenseMap<const Value *, unsigned> Numbers;
  DenseMap<const Value *, Id> Slots;
  DenseMap<unsigned, Id> Opcodes;
  DenseMap<const BasicBlock *, SmallVector<Id, 1>> Selected;
};

} // namespace

void writeSource(Writer &Out, const Snapshot &Function) { SourceWriter(Out, Function).function(); }

} // namespace mirpipe

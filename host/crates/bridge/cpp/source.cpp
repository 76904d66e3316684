// Encodes a function's IR.
#include "source.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/DataLayout.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace mirpipe {

SourceWriter::SourceWriter(Writer &Out, Tables &Names, Function &F, GlobalNumbers *Unnamed)
    : Out(Out), Names(Names), F(F), Unnamed(Unnamed), Layout(F.getDataLayout()) {
  Numbers.reserve(F.size() + F.getInstructionCount());
  for (const auto &[Index, Block] : enumerate(F)) {
    Numbers[&Block] = Index;
    for (Instruction &I : Block) {
      Numbers[&I] = Instructions.size();
      Instructions.push_back(&I);
    }
  }
}

static bool isSpare(const Argument &Parameter) {
  auto Omits = [&](const Use &Each) {
    const auto *Call = dyn_cast<CallBase>(Each.getUser());
    return Call && Call->isCallee(&Each) &&
           (Parameter.getArgNo() >= Call->arg_size() ||
            isa<UndefValue>(Call->getArgOperand(Parameter.getArgNo())));
  };
  const Function &F = *Parameter.getParent();
  // LLVM removes parameters where it sees every call, and under LTO a caller may have moved away.
  bool IsAsWritten = F.hasLocalLinkage() ? F.hasAddressTaken()
                                         : !F.getParent()->getModuleFlag("EnableSplitLTOUnit");
  return Parameter.use_empty() && IsAsWritten && none_of(F.uses(), Omits);
}

void SourceWriter::function() {
  Out.number(F.arg_size());
  for (const Argument &Parameter : F.args()) {
    Out.number(width(Parameter.getType()));
    Out.number(Parameter.hasByValAttr());
    Attribute Initializes = Parameter.getAttribute(Attribute::Initializes);
    ArrayRef<ConstantRange> Ranges;
    if (Initializes.isValid())
      Ranges = Initializes.getInitializes();
    auto Offset = [](const APInt &At) {
      return std::clamp<int64_t>(At.getSExtValue(), 0, INT32_MAX);
    };
    Out.number(Ranges.empty() ? 0 : Offset(Ranges.front().getLower()));
    Out.number(Ranges.empty() ? 0 : Offset(Ranges.back().getUpper()));
    Out.number(isBeforeSelection() && isSpare(Parameter));
  }
  Out.number(Instructions.size());
  Out.number(F.size());
  for (BasicBlock &Block : F) {
    Out.id(isBeforeSelection() ? None : Names.blockName(&Block));
    const auto &Machine = Selected.lookup(&Block);
    Out.number(Machine.size());
    for (Id Each : Machine)
      Out.id(Each);
    Out.number(Block.size());
    for (Instruction &I : Block)
      instruction(I);
  }
}

uint64_t SourceWriter::width(Type *Of) const {
  bool Scalar = Of->isIntOrPtrTy() || Of->isFloatingPointTy();
  return Scalar ? Layout.getTypeSizeInBits(Of).getFixedValue() : 0;
}

void SourceWriter::instruction(Instruction &I) {
  auto Before = I.getDbgRecordRange();
  Out.number(std::distance(Before.begin(), Before.end()));
  for (DbgRecord &Each : Before)
    record(Each);
  Out.id(opcode(I));
  Out.number(width(I.getType()));
  SmallVector<const Value *> Operands(make_filter_range(
      I.operand_values(), [](const Value *Each) { return !isa<BasicBlock>(Each); }));
  if (const auto *Switch = dyn_cast<SwitchInst>(&I); Switch && isBeforeSelection())
    for (const auto &Case : Switch->cases())
      Operands.push_back(Case.getCaseValue());
  values(Operands);
  Out.id(Names.location(I.getDebugLoc()));
  Out.number(I.getDebugLoc() && I.getDebugLoc().isImplicitCode());
  Out.number(I.isVolatile() || I.isAtomic());
  Out.id(isa<AllocaInst>(I) ? Slots.lookup_or(&I, None) : None);
  addressing(I);
  blocks(I);
  Out.id(Origins.lookup_or(&I, None));
  memory(I);
}

void SourceWriter::memory(const Instruction &I) {
  uint64_t Stored = 0, Reads = 0, Keeps = 0;
  if (const auto *Store = dyn_cast<StoreInst>(&I)) {
    TypeSize Size = Layout.getTypeStoreSize(Store->getValueOperand()->getType());
    Stored = Size.isScalable() ? 0 : Size.getFixedValue();
  } else if (const auto *Fill = dyn_cast<MemIntrinsic>(&I)) {
    Stored = Fill->getLengthInBytes().value_or(APInt()).getLimitedValue();
  }
  const auto *Call = isBeforeSelection() ? dyn_cast<CallBase>(&I) : nullptr;
  MemoryEffects Effects = Call ? Call->getMemoryEffects() : MemoryEffects::none();
  for (unsigned Index = 0; Call && Index < std::min(Call->arg_size(), 32U); ++Index) {
    if (!Call->getArgOperand(Index)->getType()->isPointerTy())
      continue;
    bool Ignores = !isRefSet(Effects.getModRef(IRMemLocation::ArgMem)) ||
                   Call->onlyWritesMemory(Index) ||
                   Call->paramHasAttr(Index, Attribute::Initializes);
    Reads |= uint64_t{!Ignores} << Index;
    bool MayKeep = !Effects.onlyReadsMemory() &&
                   capturesFullProvenance(Call->getCaptureInfo(Index).getOtherComponents());
    Keeps |= uint64_t{MayKeep} << Index;
  }
  Out.number(I.mayWriteToMemory());
  Out.number(Stored > UINT32_MAX ? 0 : Stored);
  Out.number(isRefSet(Effects.getModRef(IRMemLocation::Other)));
  Out.number(Reads);
  Out.number(Keeps);
}

void SourceWriter::blocks(const Instruction &I) {
  SmallVector<const BasicBlock *> All;
  if (const auto *Phi = dyn_cast<PHINode>(&I))
    append_range(All, Phi->blocks());
  else if (I.isTerminator())
    append_range(All, successors(&I));
  Out.number(All.size());
  for (const BasicBlock *Block : All)
    Out.id(Numbers.lookup(Block));
}

Id SourceWriter::opcode(const Instruction &I) {
  const auto *Comparison = dyn_cast<ICmpInst>(&I);
  auto Predicate = Comparison ? Comparison->getPredicate() : CmpInst::BAD_ICMP_PREDICATE;
  auto [Known, IsNew] = Opcodes.try_emplace(I.getOpcode() << 8 | Predicate);
  if (IsNew)
    Known->second = Comparison
                        ? Names.string(("icmp " + CmpInst::getPredicateName(Predicate)).str())
                        : Names.string(I.getOpcodeName());
  return Known->second;
}

static ArrayRef<unsigned> membersOf(const Instruction &I) {
  if (const auto *Extract = dyn_cast<ExtractValueInst>(&I))
    return Extract->getIndices();
  const auto *Insert = dyn_cast<InsertValueInst>(&I);
  return Insert ? Insert->getIndices() : ArrayRef<unsigned>();
}

/// Writes what the constant indices of a `getelementptr` add, and the strides of any others.
void SourceWriter::addressing(const Instruction &I) {
  const auto *Address = dyn_cast<GetElementPtrInst>(&I);
  bool Known = Address && Address->getType()->isPointerTy() &&
               !Address->getSourceElementType()->isScalableTy();
  ArrayRef<unsigned> Members = membersOf(I);
  Out.number(Known || Members.size() == 1);
  SmallVector<int64_t> Strides;
  if (Members.size() == 1) {
    Out.integer(Members.front());
  } else if (Known) {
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
void SourceWriter::record(DbgRecord &Each) {
  Records.push_back(&Each);
  const DILocation *Location = Each.getDebugLoc();
  Out.id(Names.location(Location));
  if (const auto *Label = dyn_cast<DbgLabelRecord>(&Each)) {
    Out.tag(SourceRecord::Label);
    Out.id(Names.label(Label->getLabel(), Location));
    return;
  }
  const auto &Variable = cast<DbgVariableRecord>(Each);
  if (isBeforeSelection() && Variable.getVariable()->getName() == ShadowName) {
    Out.tag(SourceRecord::Shadow);
    Out.id(Variable.getVariable()->getLine());
  } else {
    auto InMemory = Variable.isDbgAssign() ? SourceRecord::Assign : SourceRecord::Declare;
    Out.tag(Variable.isDbgValue() ? SourceRecord::Value : InMemory);
    Out.id(Names.variable(Variable.getVariable(), Location));
  }
  if (isa<MDNode>(Variable.getRawLocation()))
    values(ArrayRef<const Value *>{nullptr}); // `!{}`: its operand was deleted
  else
    values(Variable.location_ops());
  writeExpression(Out, Variable.getExpression());
  if (Variable.isDbgAssign())
    assignment(Variable);
}

void SourceWriter::assignment(const DbgVariableRecord &Record) {
  if (!Record.isKillAddress() && Record.getAddressExpression()->getNumElements())
    Out.tag(SourceValue::Other);
  else
    value(Record.getAddress());
  const Instruction *Previous = Record.getInstruction()->getPrevNode();
  const MDNode *Link = Record.getRawAssignID() ? cast<MDNode>(Record.getRawAssignID()) : nullptr;
  auto IsLinked = [&](const Value *Each) {
    const auto *I = dyn_cast_or_null<Instruction>(Each);
    return I && I->getMetadata(LLVMContext::MD_DIAssignID) == Link;
  };
  Out.number(!IsLinked(Previous) && !IsLinked(Record.getAddress()));
}

template <typename Range> void SourceWriter::values(const Range &All) {
  Out.number(std::distance(All.begin(), All.end()));
  for (const Value *Each : All)
    value(Each);
}

void SourceWriter::value(const Value *Of) {
  if (!Of || isa<UndefValue>(Of)) {
    Out.tag(SourceValue::Undef);
  } else if (auto Known = Numbers.find(Of); Known != Numbers.end()) {
    Out.tag(SourceValue::Instruction);
    Out.id(Known->second);
  } else if (const auto *Parameter = dyn_cast<Argument>(Of)) {
    Out.tag(SourceValue::Parameter);
    Out.id(Parameter->getArgNo());
  } else if (uint64_t Bits = width(Of->getType()); !Bits || Bits > 128 || !constant(*Of, Bits)) {
    Out.tag(SourceValue::Other);
  }
}

bool SourceWriter::constant(const Value &Of, unsigned Bits) {
  auto Number = [&](const APInt &Value, bool IsFloat) {
    Out.tag(SourceValue::Constant);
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
  if (Unnamed && !Global->hasName())
    Unnamed->try_emplace(Global, Unnamed->size());
  Out.tag(SourceValue::Global);
  Out.id(Names.global(*Global));
  Out.integer(Offset.getSExtValue());
  return true;
}

/// Whether the function is local, and used only in calls that load a number for `Parameter`. After
/// a branch, LLVM may pass a register that it has compared with the number instead.
static bool getsOnlyConstants(const Argument &Parameter) {
  const Function &F = *Parameter.getParent();
  return F.hasLocalLinkage() && !F.use_empty() && all_of(F.uses(), [&](const Use &Each) {
           const auto *Call = dyn_cast<CallBase>(Each.getUser());
           return Call && Call->isCallee(&Each) && Call->getFunctionType() == F.getFunctionType() &&
                  Call->getParent()->isEntryBlock() &&
                  isa<ConstantInt, ConstantPointerNull>(Call->getArgOperand(Parameter.getArgNo()));
         });
}

void writeSource(Writer &Out, const Snapshot &Function) {
  SourceWriter Source(Out, Function.Names, Function.MF.getFunction(), nullptr);
  for (const MachineBasicBlock *MBB : Function.Blocks)
    Source.Selected[MBB->getBasicBlock()].push_back(Function.block(*MBB));
  const MachineFrameInfo &Frame = Function.MF.getFrameInfo();
  for (int Index = Frame.getObjectIndexBegin(); Index < Frame.getObjectIndexEnd(); ++Index)
    if (!Frame.isDeadObjectIndex(Index) && !Frame.isVariableSizedObjectIndex(Index))
      Source.Slots[Frame.getObjectAllocation(Index)] = Function.slot(Index);
  Source.function();
  for (const Argument &Parameter : Function.MF.getFunction().args())
    Out.number(getsOnlyConstants(Parameter));
}

} // namespace mirpipe

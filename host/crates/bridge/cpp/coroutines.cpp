// Carries the shadows through the splitting of a coroutine.
//
// The host first proves them, and states them again after each suspension. LLVM then points them
// at the loads that it makes from the frame. Most of those are dead, so a shadow gets their slots.
#include "shadows.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/LazyCallGraph.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Local.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// What LLVM appends to a coroutine's name for each function that it makes of it.
constexpr std::array<StringLiteral, 5> Parts = {".resume", ".destroy", ".cleanup", ".noalloc", ""};
/// The metadata that tells the coroutine's own instructions in each part, with their run's number.
constexpr StringLiteral Run = "mirpipe.run";

bool endsRun(const Instruction &I) { return I.isTerminator() || I.mayHaveSideEffects(); }

void numberRuns(Function &F) {
  unsigned Number = 1;
  for (Instruction &I : instructions(F)) {
    Constant *Own = ConstantInt::get(Type::getInt32Ty(F.getContext()), Number);
    I.setMetadata(Run, MDNode::get(F.getContext(), ConstantAsMetadata::get(Own)));
    Number += endsRun(I);
  }
}

/// It is 0 for an instruction that LLVM has added.
unsigned runOf(const Instruction &I) {
  const MDNode *Mark = I.getMetadata(Run);
  return Mark ? mdconst::extract<ConstantInt>(Mark->getOperand(0))->getZExtValue() : 0;
}

/// LLVM repeats arithmetic after a suspension, with its old line. It also gives that line to the
/// loads before it.
void markRepeats(BasicBlock &Block) {
  SmallDenseSet<unsigned> Own;
  for (const Instruction &I : Block)
    if (unsigned Number = runOf(I); Number && endsRun(I))
      Own.insert_range(std::array{Number, Number + !I.isTerminator()});
  SmallPtrSet<const DILocation *, 8> Repeated;
  for (const Instruction &I : Block)
    if (runOf(I) && !Own.contains(runOf(I)) && !isa<PHINode>(I) && I.getDebugLoc())
      Repeated.insert(I.getDebugLoc());
  for (Instruction &I : Block)
    if (const DILocation *At = I.getDebugLoc(); Repeated.contains(At) && !Own.contains(runOf(I)))
      markAsDisplaced(I);
}

/// Gives `Record` these operands, where its expression is to name each `Shift` places further on.
void setOperands(DbgVariableRecord &Record, ArrayRef<Value *> Operands, int Shift) {
  const DIExpression *Listed = DIExpression::convertToVariadicExpression(Record.getExpression());
  SmallVector<uint64_t, 8> Elements;
  for (DIExpression::ExprOperand Op : Listed->expr_ops()) {
    Op.appendToVector(Elements);
    if (Op.getOp() == dwarf::DW_OP_LLVM_arg)
      Elements.back() += Shift;
  }
  LLVMContext &Context = Record.getContext();
  auto Wrapped = map_to_vector(Operands, [](Value *Each) { return ValueAsMetadata::get(Each); });
  DIExpression *Shifted = DIExpression::get(Context, Elements);
  auto Single = Shifted->getSingleLocationExpressionElements();
  bool IsPlain = Operands.size() == 1 && Single;
  Record.setRawLocation(IsPlain ? (Metadata *)Wrapped[0] : DIArgList::get(Context, Wrapped));
  Record.setExpression(IsPlain ? DIExpression::get(Context, *Single) : Shifted);
}

/// LLVM rewrites a record's first operand as if it were an address, unless it is a constant.
void shield(DbgVariableRecord &Record) {
  if (!Record.getNumVariableLocationOps() || !Record.getVariableLocationOp(0))
    return;
  SmallVector<Value *> Operands{ConstantInt::getFalse(Record.getContext())};
  append_range(Operands, Record.location_ops());
  setOperands(Record, Operands, 1);
}

/// Has the operand `Index` read its slot, in place of `Reload`. The host has proved only the
/// coroutine's own shadows.
void nameSlot(DbgVariableRecord &Record, unsigned Index, LoadInst &Reload) {
  const DataLayout &Layout = Reload.getDataLayout();
  APInt Offset(Layout.getIndexTypeSizeInBits(Reload.getPointerOperandType()), 0);
  Value *Frame =
      Reload.getPointerOperand()->stripAndAccumulateInBoundsConstantOffsets(Layout, Offset);
  Type *Kept = Reload.getType();
  bool IsWord = Kept->isIntOrPtrTy() || Kept->isFloatingPointTy();
  uint64_t Bytes = IsWord ? Layout.getTypeStoreSize(Kept).getFixedValue() : UINT64_MAX;
  if (!isa<Argument>(Frame) || Bytes > sizeof(uint64_t) || shadowOf(Record).second)
    return Record.setKillLocation();
  Record.replaceVariableLocationOp(Index, Frame);
  Record.setExpression(DIExpression::appendOpsToArg(
      Record.getExpression(),
      {dwarf::DW_OP_plus_uconst, Offset.getZExtValue(), dwarf::DW_OP_deref_size, Bytes}, Index,
      /*StackValue=*/true));
}

void mend(Function &Part) {
  SmallVector<WeakTrackingVH> Reloads;
  forEachShadow(Part, [&](DbgVariableRecord &Record) {
    if (Record.getNumVariableLocationOps() < 2)
      return;
    setOperands(Record, to_vector(drop_begin(Record.location_ops())), -1);
    for (unsigned Index = 0; Index < Record.getNumVariableLocationOps(); ++Index)
      if (auto *Load = dyn_cast<LoadInst>(Record.getVariableLocationOp(Index));
          Load && !runOf(*Load)) {
        Reloads.emplace_back(Load);
        nameSlot(Record, Index, *Load);
      }
  });
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Reloads);
  for_each(Part, markRepeats);
  unsigned Kind = Part.getContext().getMDKindID(Run);
  for (Instruction &I : instructions(Part))
    I.setMetadata(Kind, nullptr);
}

} // namespace

StringRef coroutineOf(StringRef Part) {
  const auto *Suffix = find_if(Parts, [&](StringRef Each) { return Part.ends_with(Each); });
  return Part.drop_back(Suffix->size());
}

void watchCoroutines(PassInstrumentationCallbacks &Callbacks, void (*Prove)(Function &)) {
  auto Split = std::make_shared<SmallVector<Function *, 1>>();
  Callbacks.registerBeforeNonSkippedPassCallback([=](StringRef Pass, const Any &Unit) {
    if (Pass != "CoroSplitPass")
      return;
    for (const LazyCallGraph::Node &Each : *any_cast<const LazyCallGraph::SCC *>(Unit))
      if (Function &F = Each.getFunction(); F.isPresplitCoroutine() && isWatched(F)) {
        Prove(F);
        forEachShadow(F, shield);
        numberRuns(F);
        Split->push_back(&F);
      }
  });
  afterEachPass(Callbacks, [=] {
    for (const Function *F : std::exchange(*Split, {}))
      for (StringRef Suffix : Parts)
        if (Function *Part = F->getParent()->getFunction((F->getName() + Suffix).str()))
          mend(*Part);
  });
}

} // namespace mirpipe

// Keeps LLVM's last IR passes from leaving a variable with a wrong record. Only records change.
#include "session.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/LoopPass.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/InitializePasses.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Transforms/Utils/Local.h>

#include <deque>

using namespace llvm;

namespace mirpipe {
namespace {

/// CodeGenPrepare deletes a block that only branches, records and all, and the variables that it
/// assigned would keep their old values. This ends those values where the branch led.
class WatchedBlock final : public CallbackVH {
public:
  explicit WatchedBlock(BasicBlock &Block) : CallbackVH(&Block) {}

private:
  /// A block's uses are given to its successor just before it is deleted.
  void allUsesReplacedWith(Value *New) override {
    auto *Block = cast<BasicBlock>(getValPtr());
    auto *Branch = dyn_cast_or_null<BranchInst>(Block->getTerminator());
    if (!Branch || Branch->isConditional() || Branch->getSuccessor(0) != New || Block == New)
      return;
    SmallDenseSet<DebugVariable, 8> Ended;
    for (Instruction &I : *Block)
      for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
        if (!Record.isDbgDeclare() && Ended.insert(DebugVariable(&Record)).second)
          end(Record, *cast<BasicBlock>(New));
  }

  static void end(const DbgVariableRecord &Record, BasicBlock &Successor) {
    auto *Unknown = PoisonValue::get(Type::getInt1Ty(Successor.getContext()));
    auto *Fragment = DIExpression::convertToUndefExpression(Record.getExpression());
    Successor.insertDbgRecordBefore(DbgVariableRecord::createDbgVariableRecord(
                                        Unknown, Record.getVariable(),
                                        const_cast<DIExpression *>(Fragment), Record.getDebugLoc()),
                                    Successor.getFirstInsertionPt());
  }
};

/// CodeGenPrepare may split a block to bypass a slow division, and then delete the second half.
class WatchedDivision final : public CallbackVH {
public:
  WatchedDivision(Instruction &Division, std::deque<WatchedBlock> &Blocks)
      : CallbackVH(&Division), Blocks(&Blocks) {}

private:
  /// The result becomes a `phi` of the second half.
  void allUsesReplacedWith(Value *New) override {
    if (auto *Phi = dyn_cast<PHINode>(New); Phi && Phi->getParent())
      Blocks->emplace_back(*Phi->getParent());
  }

  std::deque<WatchedBlock> *Blocks;
};

struct WatchBlocks final : FunctionPass {
  static inline char ID = 0;

  WatchBlocks() : FunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }

  bool runOnFunction(Function &F) override {
    if (!F.getSubprogram() || !Session::of(*F.getParent()).isServed())
      return false;
    for (BasicBlock &Block : F) {
      Watched.emplace_back(Block);
      for (Instruction &I : Block)
        if (I.isIntDivRem())
          Divisions.emplace_back(I, Watched);
    }
    return false;
  }

  std::deque<WatchedBlock> Watched;
  std::deque<WatchedDivision> Divisions;
};

template <typename Visit> void forEachRecord(Loop &L, Visit Each) {
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      for_each(filterDbgVars(I.getDbgRecordRange()), Each);
}

SmallVector<const Value *, 2> outerPhis(const DbgVariableRecord &Record, const Loop &L) {
  SmallVector<const Value *, 2> Found;
  for (const Value *Operand : Record.location_ops())
    if (const auto *Phi = dyn_cast_or_null<PHINode>(Operand))
      for (const Loop *Outer = L.getParentLoop(); Outer; Outer = Outer->getParentLoop())
        if (Outer->getHeader() == Phi->getParent())
          Found.push_back(Phi);
  return Found;
}

/// How wide a record's widest operand is, and how many conversions its expression has.
struct Width {
  Width() = default;

  explicit Width(const DbgVariableRecord &Record) {
    for (const Value *Operand : Record.location_ops()) {
      Type *Of = Operand->getType();
      Bits = std::max(Bits, Of->isIntegerTy() ? Of->getIntegerBitWidth() : 64);
    }
    for (auto Op : Record.getExpression()->expr_ops())
      Conversions += Op.getOp() == dwarf::DW_OP_LLVM_convert;
  }

  unsigned Bits = 0, Conversions = 0;
};

/// What a record was before reduction.
struct Original {
  Width Size;
  SmallVector<const Value *, 2> OuterPhis;
  bool IsSpelled = false;
};

/// Those of the current loop. Some of the records may have been deleted since.
thread_local DenseMap<const DbgVariableRecord *, Original> Originals;

/// Loop strength reduction counts a loop's iterations by the first induction variable that it has
/// made, even if that belongs to an outer loop.
void endIfMiscounted(DbgVariableRecord &Record, const Loop &L, const Original &Before) {
  auto IsNew = [&](const Value *Phi) { return !is_contained(Before.OuterPhis, Phi); };
  if (Record.getExpression()->getNumElements() && any_of(outerPhis(Record, L), IsNew))
    Record.setKillLocation();
}

/// Loop strength reduction may compute a value from a narrower counter, and not extend the result.
void endIfNarrowed(DbgVariableRecord &Record, Width Before) {
  Width After(Record);
  if (After.Bits && After.Bits < Before.Bits && After.Conversions <= Before.Conversions)
    Record.setKillLocation();
}

/// Loop strength reduction recomputes a deleted operand from its new induction variable, and puts
/// that computation wherever the expression pushes the operand. An expression that only implies
/// the push, such as a lone fragment, gets the bare induction variable. So the push is spelled out.
/// Returns whether the record changed.
bool spellOut(DbgVariableRecord &Record) {
  auto *Operand = dyn_cast<LocalAsMetadata>(Record.getRawLocation());
  if (!Operand || !isa<Instruction>(Operand->getValue()) || Record.isDbgDeclare() ||
      !Operand->getType()->isIntOrPtrTy() || !Record.getExpression()->getNumElements())
    return false;
  auto *Expression = DIExpression::convertToVariadicExpression(Record.getExpression());
  Record.setExpression(const_cast<DIExpression *>(Expression));
  Record.setRawLocation(DIArgList::get(Operand->getContext(), {Operand}));
  return true;
}

/// Loop strength reduction may move a record's operand further down, and CodeGenPrepare would move
/// the record after it. Where it stands, the record can often name what the operand is made from.
void keepInPlace(DbgVariableRecord &Record, const DominatorTree &Dominators) {
  auto IsLate = [&](Value *Operand) {
    return isa_and_nonnull<Instruction>(Operand) &&
           !Dominators.dominates(Operand, Record.getInstruction());
  };
  for (unsigned Tries = 0; Tries < 4 && any_of(Record.location_ops(), IsLate); ++Tries)
    salvageDebugInfoForDbgValues(*cast<Instruction>(*find_if(Record.location_ops(), IsLate)),
                                 &Record);
  if (any_of(Record.location_ops(), IsLate))
    Record.setKillLocation();
}

/// Returns a record that still has one operand to the form that LLVM's other passes prefer.
void implyAgain(DbgVariableRecord &Record) {
  auto *Operands = dyn_cast<DIArgList>(Record.getRawLocation());
  if (!Operands || Operands->getArgs().size() != 1)
    return;
  if (auto Expression = DIExpression::convertToNonVariadicExpression(Record.getExpression())) {
    Record.setExpression(const_cast<DIExpression *>(*Expression));
    Record.setRawLocation(Operands->getArgs().front());
  }
}

void beforeReduction(Loop &L, const DominatorTree &) {
  Originals.clear();
  forEachRecord(L, [&](DbgVariableRecord &Record) {
    Originals[&Record] = {Width(Record), outerPhis(Record, L), spellOut(Record)};
  });
}

void afterReduction(Loop &L, const DominatorTree &Dominators) {
  forEachRecord(L, [&](DbgVariableRecord &Record) {
    Original Before = Originals.lookup(&Record);
    if (Before.IsSpelled)
      implyAgain(Record);
    if (Record.isDbgValue()) {
      endIfMiscounted(Record, L, Before);
      endIfNarrowed(Record, Before.Size);
      keepInPlace(Record, Dominators);
    }
  });
}

template <void (*Run)(Loop &, const DominatorTree &)> struct EachLoop final : LoopPass {
  static inline char ID = 0;

  EachLoop() : LoopPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.addRequired<DominatorTreeWrapperPass>();
    Usage.setPreservesAll();
  }

  bool runOnLoop(Loop *L, LPPassManager &) override {
    if (Session::of(*L->getHeader()->getModule()).isServed())
      Run(*L, getAnalysis<DominatorTreeWrapperPass>().getDomTree());
    return false;
  }
};

template <typename Guard>
void insertAfter(TargetPassConfig &Config, StringRef Previous, StringRef Name) {
  static RegisterPass<Guard> Registration(Name, Name);
  Config.insertPass(PassRegistry::getPassRegistry()->getPassInfo(Previous)->getTypeInfo(),
                    &Guard::ID);
}

} // namespace

void guardRecords(legacy::PassManagerBase &Passes, TargetPassConfig &Config) {
  // clang registers a pass only when it creates it.
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeCanonicalizeFreezeInLoopsPass(Registry);
  initializeLoopStrengthReducePass(Registry);
  initializeAtomicExpandLegacyPass(Registry);
  initializeExpandReductionsPass(Registry);
  initializeSelectOptimizePass(Registry);
  insertAfter<EachLoop<beforeReduction>>(Config, "canon-freeze", "mirpipe-before-reduction");
  insertAfter<EachLoop<afterReduction>>(Config, "loop-reduce", "mirpipe-after-reduction");
  // At the start, and again after the passes that split blocks.
  for (const char *Previous : {"atomic-expand", "expand-reductions", "select-optimize"})
    insertAfter<WatchBlocks>(Config, Previous, "mirpipe-watch-blocks");
  Passes.add(new WatchBlocks);
}

} // namespace mirpipe

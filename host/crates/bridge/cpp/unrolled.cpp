// Ends the shadows that go stale when a loop is copied.
//
// LLVM points only real uses at the last iteration's copy. A record after the loop goes on naming
// the first. The vectoriser copies no records, so those from before the loop seem to last.
#include "shadows.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// A loop's branch back to its header. Whatever copies the loop deletes or changes that branch.
struct Mark {
  explicit Mark(const Loop &L) : Header(L.getHeader()) {
    if (BasicBlock *Latch = L.getLoopLatch()) {
      Back = Latch->getTerminator();
      Metadata = Latch->getTerminator()->getMetadata(LLVMContext::MD_loop);
    }
  }

  bool isCopied() const {
    const auto *Now = cast_or_null<Instruction>(Back);
    return !Now || Now->getMetadata(LLVMContext::MD_loop) != Metadata ||
           !is_contained(successors(Now), cast_or_null<BasicBlock>(Header));
  }

  WeakVH Back, Header;
  const MDNode *Metadata = nullptr;
};

/// What has records in each loop that may be vectorised: the shadows that change, and the variables
/// that have left memory.
class Insiders {
public:
  explicit Insiders(Function &F) {
    Shadows Changing = changingShadows(F);
    DominatorTree Dominators(F);
    LoopInfo Loops(Dominators);
    for (const Loop *L : Loops.getLoopsInPreorder())
      if (L->isInnermost() && L->getLoopLatch())
        add(*L, Changing, Dominators.getNode(L->getHeader())->getIDom()->getBlock());
  }

  void mend(Function &) const {
    for (const Inside &Each : All)
      if (auto *Before = cast_or_null<BasicBlock>(Each.Before); Before && Each.Of.isCopied())
        for (const auto &[Own, Location] : Each.Stated) {
          DbgVariableRecord *End = endOf(Own.first, Location);
          End->setExpression(const_cast<DIExpression *>(Own.second));
          Before->insertDbgRecordBefore(End, Before->getTerminator()->getIterator());
        }
  }

private:
  struct Inside {
    Mark Of;
    /// The last block that every way into the loop takes.
    WeakVH Before;
    /// Each with the expression of its fragment, and a location.
    MapVector<std::pair<Shadow, const DIExpression *>, const DILocation *> Stated;
  };

  void add(const Loop &L, const Shadows &Changing, BasicBlock *Before) {
    Inside &Own = All.emplace_back(Inside{Mark(L), Before, {}});
    for (const BasicBlock *Block : L.blocks())
      for (const Instruction &I : *Block)
        for (const DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
          if (Record.isDbgValue() && (!isShadow(Record) || Changing.contains(shadowOf(Record))))
            Own.Stated.try_emplace(
                {shadowOf(Record), DIExpression::convertToUndefExpression(Record.getExpression())},
                Record.getDebugLoc().get());
  }

  std::vector<Inside> All;
};

class Outsiders {
public:
  /// Notes those of the values that `L` makes.
  void add(const Loop &L) {
    F = L.getHeader()->getParent();
    for (BasicBlock *Block : L.blocks())
      for (Instruction &I : *Block) {
        SmallVector<DbgVariableRecord *, 2> Users;
        if (I.isUsedByMetadata())
          findDbgValues(&I, Users);
        for (DbgVariableRecord *User : Users)
          if (isShadow(*User) && !L.contains(User->getParent()))
            All[identityOf(*User)].emplace_back(L);
      }
  }

  void add(Function &Whole) {
    DominatorTree Dominators(Whole);
    LoopInfo Loops(Dominators);
    for (const Loop *L : Loops.getLoopsInPreorder())
      add(*L);
  }

  void endStale() const {
    if (!All.empty())
      forEachShadow(*F, [&](DbgVariableRecord &Record) {
        if (any_of(All.lookup(identityOf(Record)), std::mem_fn(&Mark::isCopied)))
          Record.setKillLocation();
      });
  }

private:
  const Function *F = nullptr;
  DenseMap<Identity, SmallVector<Mark, 1>> All;
};

} // namespace

void watchForCopiedLoops(PassInstrumentationCallbacks &Callbacks) {
  auto Before = std::make_shared<Outsiders>();
  Callbacks.registerBeforeNonSkippedPassCallback([=](StringRef Pass, const Any &Unit) {
    if (Pass == "LoopFullUnrollPass") {
      if (const Loop *L = any_cast<const Loop *>(Unit); isWatched(*L->getHeader()->getParent()))
        Before->add(*L);
    } else if (Pass == "LoopUnrollPass" || Pass == "LoopVectorizePass") {
      if (Function *F = describedFunction(Unit))
        Before->add(*F);
    }
  });
  compareAround<Insiders>(Callbacks, {"LoopVectorizePass"});
  afterEachPass(Callbacks, [=] { std::exchange(*Before, {}).endStale(); });
}

} // namespace mirpipe

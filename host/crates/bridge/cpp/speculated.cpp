// Ends the shadows of a block that SimplifyCFG has run ahead of its branch.
//
// Where it makes one branch of two, it copies the records in between. They then also run on the
// path that used to bypass them.
#include "shadows.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// A function's conditional branches and shadows before the pass.
class Branches {
public:
  explicit Branches(Function &F) {
    for (BasicBlock &Block : F)
      if (auto *Fork = dyn_cast<BranchInst>(Block.getTerminator()); Fork && Fork->isConditional())
        All.push_back({Fork, Fork->getCondition(), {Fork->getSuccessor(0), Fork->getSuccessor(1)}});
    if (!All.empty())
      forEachShadow(F, [&](const DbgVariableRecord &Record) { Old.insert(identityOf(Record)); });
  }

  void mend(Function &) const {
    for (const Branch &Each : All)
      if (auto *Fork = cast_or_null<BranchInst>(Each.Fork); Fork && isJoined(*Fork, Each))
        for (const Instruction &I : *Fork->getParent())
          forEachShadow(I, [&](DbgVariableRecord &Record) {
            if (!Old.contains(identityOf(Record)))
              endOnBypass(Record, *Fork, Each);
          });
  }

private:
  struct Branch {
    WeakVH Fork, Condition;
    std::array<WeakVH, 2> Ways;
  };

  static bool isJoined(const BranchInst &Fork, const Branch &Before) {
    return Fork.isConditional() && Fork.getCondition() != Before.Condition;
  }

  /// The bypass is the way that the branch has kept. If that cannot be told, the record ends.
  static void endOnBypass(DbgVariableRecord &Record, BranchInst &Fork, const Branch &Before) {
    auto Kept = [&](unsigned Way) { return is_contained(Before.Ways, Fork.getSuccessor(Way)); };
    if (Kept(0) == Kept(1))
      return Record.setKillLocation();
    BasicBlock *Bypass = Fork.getSuccessor(Kept(1));
    // That is before all its records, so a walk of those does not meet the new one.
    Bypass->insertDbgRecordBefore(endOf(shadowOf(Record), Record.getDebugLoc()),
                                  Bypass->getFirstInsertionPt());
  }

  std::vector<Branch> All;
  DenseSet<Identity> Old;
};

} // namespace

void watchForJoinedBranches(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Branches>(Callbacks, {"SimplifyCFGPass"});
}

} // namespace mirpipe

// Ends the shadows that name a value of a loop from outside it, once that loop has been copied.
//
// LLVM points only real uses at the last iteration's copy. A record goes on naming the first.
#include "shadows.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/PassInstrumentation.h>

using namespace llvm;

namespace mirpipe {
namespace {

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
            All[identityOf(*User)].push_back(mark(L));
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
        if (any_of(All.lookup(identityOf(Record)), isCopied))
          Record.setKillLocation();
      });
  }

private:
  /// A loop's branch back to its header. Whatever copies the loop deletes or changes that branch.
  struct Mark {
    WeakVH Back, Header;
    const MDNode *Metadata;
  };

  static Mark mark(const Loop &L) {
    Instruction *Back = L.getLoopLatch() ? L.getLoopLatch()->getTerminator() : nullptr;
    return {Back, L.getHeader(), Back ? Back->getMetadata(LLVMContext::MD_loop) : nullptr};
  }

  static bool isCopied(const Mark &Before) {
    const auto *Back = cast_or_null<Instruction>(Before.Back);
    return !Back || Back->getMetadata(LLVMContext::MD_loop) != Before.Metadata ||
           !is_contained(successors(Back), cast_or_null<BasicBlock>(Before.Header));
  }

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
  afterEachPass(Callbacks, [=] { std::exchange(*Before, {}).endStale(); });
}

} // namespace mirpipe

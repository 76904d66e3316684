// Marks the instructions that InstCombine and LICM sink past the shadows of a later iteration.
#include "shadows.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// How many blocks an instruction is followed back. One that comes from further away is marked.
constexpr unsigned MaxSteps = 16;

/// Where each instruction that may be sunk was. The pass may free one and reuse its address, which
/// only marks the new one in vain.
class Places {
public:
  explicit Places(Function &F) {
    Shadows Changing = changingShadows(F);
    if (Changing.empty())
      return;
    for (const BasicBlock &Block : F)
      for (const Instruction &I : reverse(Block)) {
        if (I.getDebugLoc() && !I.isTerminator() && !isEffect(I))
          Before[&I] = {&Block, I.getDebugLoc().get(), Shadowed.contains(&Block)};
        forEachShadow(I, [&](const DbgVariableRecord &Record) {
          if (Changing.contains(shadowOf(Record)))
            Shadowed.insert(&Block);
        });
      }
  }

  void mend(Function &F) const {
    if (Before.empty())
      return;
    for (Instruction &I : instructions(F))
      if (auto Old = Before.find(&I); Old != Before.end() && hasPassedShadow(I, Old->second))
        markAsDisplaced(I);
  }

private:
  struct Place {
    const BasicBlock *Block;
    const DILocation *Location;
    bool PrecedesShadow;
  };

  /// It goes to the start of a block, before the records there.
  bool hasPassedShadow(const Instruction &I, const Place &Old) const {
    if (I.getParent() == Old.Block || I.getDebugLoc().get() != Old.Location)
      return false;
    const BasicBlock *Between = I.getParent()->getUniquePredecessor();
    for (unsigned Left = MaxSteps; Left && Between && Between != Old.Block; --Left)
      Between = Shadowed.contains(Between) ? nullptr : Between->getUniquePredecessor();
    return Between != Old.Block || Old.PrecedesShadow;
  }

  DenseMap<const Instruction *, Place> Before;
  DenseSet<const BasicBlock *> Shadowed;
};

/// The stores at the exits of the loop that LICM runs on. Those that it adds there stem from the
/// loop.
SmallPtrSet<Instruction *, 8> storesAtExits(StringRef Pass, const Any &Unit) {
  const auto *const *L = Pass == "LICMPass" ? any_cast<const Loop *>(&Unit) : nullptr;
  SmallVector<BasicBlock *> Exits;
  if (L && isWatched(*(*L)->getHeader()->getParent()))
    (*L)->getUniqueExitBlocks(Exits);
  SmallPtrSet<Instruction *, 8> Stores;
  for (BasicBlock *Block : Exits)
    for (Instruction &I : *Block)
      if (isa<StoreInst>(I) && I.getDebugLoc())
        Stores.insert(&I);
  return Stores;
}

} // namespace

void watchForSunkCode(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Places>(Callbacks, {"InstCombinePass"});
  auto Before = std::make_shared<SmallPtrSet<Instruction *, 8>>();
  Callbacks.registerBeforeNonSkippedPassCallback(
      [=](StringRef Pass, const Any &Unit) { *Before = storesAtExits(Pass, Unit); });
  Callbacks.registerAfterPassCallback([=](StringRef Pass, const Any &Unit, auto &&) {
    for (Instruction *Store : storesAtExits(Pass, Unit))
      if (!Before->contains(Store))
        markAsDisplaced(*Store);
  });
}

} // namespace mirpipe

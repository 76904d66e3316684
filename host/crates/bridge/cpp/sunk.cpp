// Marks the instructions that InstCombine and LICM sink past the shadows of a later iteration.
#include "shadows.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Analysis/LoopInfo.h>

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

/// The code at the exits of a loop. What LICM adds there stems from the loop.
class Exits {
public:
  void add(const Loop &L) {
    SmallVector<BasicBlock *> All;
    L.getUniqueExitBlocks(All);
    for (BasicBlock *Block : All)
      if (auto First = Block->getFirstInsertionPt(); First != Block->end())
        Firsts.emplace_back(&*First);
  }

  /// It goes before what was first.
  void markNew() const {
    for (Value *First : Firsts)
      if (auto *I = cast_or_null<Instruction>(First))
        for (Instruction &New : make_range(I->getParent()->getFirstInsertionPt(), I->getIterator()))
          if (New.getDebugLoc())
            markAsDisplaced(New);
  }

private:
  std::vector<WeakVH> Firsts;
};

} // namespace

void watchForSunkCode(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Places>(Callbacks, {"InstCombinePass"});
  auto Before = std::make_shared<Exits>();
  Callbacks.registerBeforeNonSkippedPassCallback([=](StringRef Pass, const Any &Unit) {
    const auto *const *L = Pass == "LICMPass" ? any_cast<const Loop *>(&Unit) : nullptr;
    if (L && isWatched(*(*L)->getHeader()->getParent()))
      Before->add(**L);
  });
  afterEachPass(Callbacks, [=] { std::exchange(*Before, {}).markNew(); });
}

} // namespace mirpipe

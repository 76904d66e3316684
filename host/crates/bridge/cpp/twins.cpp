// Ends the shadows where SimplifyCFG has merged two copies of one statement.
//
// In an unrolled loop those may be of different iterations. The pass may have made either copy
// itself, and then nothing shows where its records were.
#include "shadows.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// In how many blocks after a branch the first effects are looked for, besides its successors.
constexpr unsigned MaxBlocks = 8;

/// The copies of an instruction share this, but not their location.
using Place = std::tuple<const DIScope *, const DILocation *, unsigned, unsigned>;

bool isPlacedEffect(const Instruction &I) { return I.getDebugLoc() && isEffect(I); }

Place placeOf(const Instruction &Effect) {
  const DILocation &At = *Effect.getDebugLoc();
  return {At.getScope(), At.getInlinedAt(), At.getLine(), At.getColumn()};
}

/// By place, the effects that may be the first after `Fork`.
SmallDenseMap<Place, SmallVector<Instruction *, 2>> firstEffects(Instruction &Fork) {
  SmallDenseMap<Place, SmallVector<Instruction *, 2>> Found;
  SmallSetVector<BasicBlock *, 8> Blocks(from_range, successors(&Fork));
  for (unsigned At = 0; At < std::min<size_t>(Blocks.size(), Fork.getNumSuccessors() + MaxBlocks);
       ++At)
    if (auto First = find_if(*Blocks[At], isPlacedEffect); First != Blocks[At]->end())
      Found[placeOf(*First)].push_back(&*First);
    else
      Blocks.insert_range(successors(Blocks[At]));
  return Found;
}

/// The copies that come first on several ways out of a branch.
class Twins {
public:
  explicit Twins(Function &F) {
    for (BasicBlock &Block : F)
      if (Instruction &Fork = *Block.getTerminator(); isa<BranchInst, SwitchInst>(Fork) &&
                                                      Fork.getNumSuccessors() > 1 &&
                                                      !isa<Constant>(Fork.getOperand(0)))
        add(Fork);
    if (All.empty())
      return;
    Changing = changingShadows(F);
    for (Instruction &I : make_filter_range(instructions(F), isPlacedEffect))
      Effects.emplace_back(&I);
  }

  void mend(Function &F) const {
    DenseSet<Place> Merged;
    DenseSet<const Value *> Others(Effects.begin(), Effects.end());
    for (const Group &Each : All)
      if (!Each.Fork || is_contained(Each.Copies, nullptr)) {
        Merged.insert(Each.Own);
        for (const Value *Copy : Each.Copies)
          Others.erase(Copy);
      }
    if (Merged.empty())
      return;
    for (Instruction &I : make_filter_range(instructions(F), isPlacedEffect))
      if (Merged.contains(placeOf(I)) && !Others.contains(&I))
        for (auto [Of, Location] : Changing)
          I.getParent()->insertDbgRecordBefore(endOf(Of, Location), I.getIterator());
  }

private:
  struct Group {
    WeakVH Fork;
    Place Own;
    SmallVector<WeakVH, 2> Copies;
  };

  void add(Instruction &Fork) {
    for (const auto &[Own, Copies] : firstEffects(Fork))
      if (Copies.size() > 1)
        All.push_back({&Fork, Own, {Copies.begin(), Copies.end()}});
  }

  std::vector<Group> All;
  std::vector<WeakVH> Effects;
  Shadows Changing;
};

} // namespace

void watchForMergedTwins(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Twins>(Callbacks, {"SimplifyCFGPass"});
}

} // namespace mirpipe

// Marks the copies that LLVM makes of a partly redundant instruction.
//
// They go to the end of an earlier block and keep their line, so the shadows there may still be
// those of the previous iteration.
#include "shadows.h"

#include <llvm/IR/Instructions.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// The instructions of the `Kind` that a pass copies. It may free one and reuse its address, so
/// each comes with its location.
template <typename Kind> class Originals {
public:
  explicit Originals(Function &F) {
    if (changingShadows(F).empty())
      return;
    for (const Instruction &I : instructions(F))
      if (mayBeCopy(I))
        All.insert(placeOf(I));
  }

  void mend(Function &F) const {
    if (All.empty())
      return;
    for (BasicBlock &Block : F)
      for (Instruction &I : drop_begin(reverse(Block))) {
        if (!I.getDebugLoc())
          continue;
        if (!mayBeCopy(I) || All.contains(placeOf(I)))
          break;
        markAsDisplaced(I);
      }
  }

private:
  using Place = std::pair<const Instruction *, const DILocation *>;

  static Place placeOf(const Instruction &I) { return {&I, I.getDebugLoc().get()}; }

  static bool mayBeCopy(const Instruction &I) {
    return isa<Kind>(I) && I.getDebugLoc() && !isa<PHINode>(I) && !isEffect(I);
  }

  DenseSet<Place> All;
};

} // namespace

void watchForHoistedCopies(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Originals<Instruction>>(Callbacks, {"GVNPass"});
  compareAround<Originals<LoadInst>>(Callbacks, {"JumpThreadingPass"});
}

} // namespace mirpipe

// Undoes two things that InstCombine does to the shadows.
//
// Where it folds a `phi`'s user into the `phi`, it points the records at the result, which has the
// user's value. Where it sinks an instruction, it repeats that one's records there, even past those
// of later iterations.
#include "shadows.h"

#include <llvm/IR/Instructions.h>

#include <deque>

using namespace llvm;

namespace mirpipe {
namespace {

/// Follows a `phi` through the equal ones that take over its uses. A folded one takes over none.
struct Followed final : CallbackVH {
  explicit Followed(PHINode &Phi) : CallbackVH(&Phi), Bits(Phi.getType()->getScalarSizeInBits()) {}

  void allUsesReplacedWith(Value *Equal) override { setValPtr(dyn_cast<PHINode>(Equal)); }

  void deleted() override {
    IsDeleted = true;
    CallbackVH::deleted();
  }

  /// Only an extension makes the folded one wider, and that keeps its bits.
  bool isFoldedIn(const DbgVariableRecord &Record) const {
    auto isWider = [&](Value *Now) { return Now->getType()->getScalarSizeInBits() > Bits; };
    return IsDeleted && none_of(Record.location_ops(), isWider);
  }

  unsigned Bits;
  bool IsDeleted = false;
};

/// A function's shadows before the pass.
class Census {
public:
  explicit Census(const Function &F) {
    forEachShadow(F, [&](const DbgVariableRecord &Record) {
      Counts[shadowOf(Record)] += !isRepeat(Record);
      auto &Own = Known[&Record];
      for (Value *Operand : Record.location_ops())
        if (auto *Phi = dyn_cast_or_null<PHINode>(Operand))
          Own.push_back(&Phis.emplace_back(*Phi));
    });
  }

  void mend(const Function &F) const {
    SmallVector<DbgVariableRecord *> Stale;
    forEachShadow(F, [&](DbgVariableRecord &Record) {
      auto Found = Known.find(&Record);
      if (Found == Known.end() && Counts.lookup(shadowOf(Record)) > 1)
        Stale.push_back(&Record);
      else if (Found == Known.end())
        markAsRepeat(Record);
      else if (any_of(Found->second, [&](const Followed *Phi) { return Phi->isFoldedIn(Record); }))
        Record.setKillLocation();
    });
    for (DbgVariableRecord *Record : Stale)
      Record->eraseFromParent();
  }

private:
  /// The repeat of a shadow's only record is of the same iteration, and may be repeated again.
  static bool isRepeat(const DbgVariableRecord &Record) {
    return Record.getDebugLoc()->isImplicitCode();
  }

  static void markAsRepeat(DbgVariableRecord &Record) {
    const DILocation *At = Record.getDebugLoc();
    Record.setDebugLoc(DILocation::get(At->getContext(), 0, 0, At->getScope(), At->getInlinedAt(),
                                       /*ImplicitCode=*/true));
  }

  DenseMap<Shadow, unsigned> Counts;
  /// The pass may have freed the records.
  DenseMap<const DbgVariableRecord *, SmallVector<const Followed *, 1>> Known;
  std::deque<Followed> Phis;
};

} // namespace

void watchInstCombine(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Census>(Callbacks, {"InstCombinePass"});
}

} // namespace mirpipe

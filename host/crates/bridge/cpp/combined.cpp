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

/// Follows a value through the equal ones that take over its uses. A folded `phi` takes over none.
struct Followed final : CallbackVH {
  explicit Followed(Value &Own) { follow(&Own); }

  void allUsesReplacedWith(Value *Equal) override { follow(Equal); }

  void follow(Value *Own) {
    setValPtr(isa<Instruction>(Own) ? Own : nullptr);
    IsPhi = isa<PHINode>(Own);
  }

  void deleted() override {
    IsDeleted = true;
    CallbackVH::deleted();
  }

  bool isFolded() const { return IsPhi && IsDeleted; }

  bool IsPhi = false, IsDeleted = false;
};

/// A function's shadows before the pass.
class Census {
public:
  explicit Census(const Function &F) {
    forEachShadow(F, [&](const DbgVariableRecord &Record) {
      Counts[shadowOf(Record)] += !isRepeat(Record);
      auto &Own = Known[&Record];
      for (Value *Operand : Record.location_ops())
        if (isa_and_nonnull<Instruction>(Operand))
          Own.push_back(&Operands.emplace_back(*Operand));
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
      else if (any_of(Found->second, [&](const Followed *Each) { return Each->isFolded(); }))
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
  std::deque<Followed> Operands;
};

} // namespace

void watchInstCombine(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Census>(Callbacks, {"InstCombinePass"});
}

} // namespace mirpipe

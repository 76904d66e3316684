// Undoes what InstCombine does to the shadows.
//
// Where it folds a `phi`'s user into the `phi`, or a shift into its operand, the records stay on
// the result, which has the user's value. So they do where it changes a constant in place. Where it
// sinks an instruction, it repeats that one's records there, even past those of later iterations.
#include "shadows.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/PatternMatch.h>

#include <deque>

using namespace llvm;

namespace mirpipe {
namespace {

/// Follows a value through the equal ones that take over its uses. A folded `phi` takes over none.
struct Followed final : CallbackVH {
  explicit Followed(Value &Own) { follow(&Own); }

  void allUsesReplacedWith(Value *Equal) override {
    WasChanged = isChanged();
    follow(Equal);
  }

  void deleted() override {
    WasChanged |= IsPhi;
    CallbackVH::deleted();
  }

  /// Whether it was folded, or now does its operation on the same operand with another constant.
  bool isChanged() const {
    const auto *Now = dyn_cast_or_null<BinaryOperator>(getValPtr());
    return WasChanged || (Now && Number && Now->getOperand(0) == Operand &&
                          isa<ConstantInt>(Now->getOperand(1)) && Now->getOperand(1) != Number);
  }

private:
  void follow(Value *Own) {
    setValPtr(isa<Instruction>(Own) ? Own : nullptr);
    IsPhi = isa<PHINode>(Own);
    const auto *Binary = dyn_cast<BinaryOperator>(Own);
    Number = Binary ? dyn_cast<ConstantInt>(Binary->getOperand(1)) : nullptr;
    Operand = Number ? Binary->getOperand(0) : nullptr;
  }

  WeakTrackingVH Operand;
  const ConstantInt *Number = nullptr;
  bool IsPhi = false, WasChanged = false;
};

bool canTakeInShift(const Value *Operand) {
  const auto *I = dyn_cast<Instruction>(Operand);
  return I && (isa<PHINode, SelectInst>(I) || I->isBitwiseLogicOp() || I->isLogicalShift());
}

/// Follows what is or may become a shift. If its operand replaces it, that has been shifted in
/// place, and so have the instructions that only that one reads.
struct Shift final : CallbackVH {
  using CallbackVH::CallbackVH;

  void allUsesReplacedWith(Value *Equal) override {
    auto *Own = cast<Instruction>(getValPtr());
    if (Own->isLogicalShift() && Own->getOperand(0) == Equal &&
        !PatternMatch::match(Own->getOperand(1), PatternMatch::m_Zero()))
      endRecords(Own);
    // It may go on at another width.
    const auto *Cast = dyn_cast<CastInst>(Equal);
    setValPtr(dyn_cast<BinaryOperator>(Cast ? Cast->getOperand(0) : Equal));
  }

  static void endRecords(const Instruction *Own) {
    // Each has one use, so a cycle can only lead back to the shift.
    for (SmallVector<Value *> Pending{Own->getOperand(0)}; !Pending.empty();) {
      Value *Changed = Pending.pop_back_val();
      if (Changed == Own || !canTakeInShift(Changed) || !Changed->hasOneUse())
        continue;
      SmallVector<DbgVariableRecord *, 2> Records;
      findDbgValues(Changed, Records);
      for (DbgVariableRecord *Record : Records)
        Record->setKillLocation();
      append_range(Pending, cast<Instruction>(Changed)->operand_values());
    }
  }
};

/// A function's records before the pass.
class Census {
public:
  explicit Census(Function &F) {
    for (Instruction &I : instructions(F))
      if (isa<PHINode>(I))
        Phis.emplace_back(&I);
      else if (isa<BinaryOperator, TruncInst>(I) && I.getType()->isIntegerTy())
        Shifts.emplace_back(&I);
    forEachValue(F, [&](const DbgVariableRecord &Record) {
      if (!Record.isDbgValue())
        return;
      Counts[shadowOf(Record)] += !isRepeat(Record);
      auto &Own = Known[identityOf(Record)];
      for (Value *Operand : Record.location_ops())
        if (isa_and_nonnull<Instruction>(Operand))
          Own.push_back(&Operands.emplace_back(*Operand));
    });
  }

  void mend(const Function &F) const {
    const DenseSet<const Value *> Old(Phis.begin(), Phis.end());
    SmallVector<DbgVariableRecord *> Stale;
    forEachValue(F, [&](DbgVariableRecord &Record) {
      if (!Record.isDbgValue())
        return;
      auto Found = Known.find(identityOf(Record));
      bool IsKnown = Found != Known.end(), IsNew = !IsKnown && isShadow(Record);
      if (mayBeChanged(Record, IsKnown ? Found->second : ArrayRef<const Followed *>(), Old))
        Record.setKillLocation();
      if (IsNew && Counts.lookup(shadowOf(Record)) > 1)
        Stale.push_back(&Record);
      else if (IsNew)
        markAsRepeat(Record);
    });
    for (DbgVariableRecord *Record : Stale)
      Record->eraseFromParent();
  }

private:
  /// A record may also have been salvaged onto a `phi`, which was then folded.
  static bool mayBeChanged(const DbgVariableRecord &Record, ArrayRef<const Followed *> Own,
                           const DenseSet<const Value *> &OldPhis) {
    auto isUnexplained = [&](const Value *Now) {
      return isa_and_nonnull<PHINode>(Now) && !OldPhis.contains(Now) &&
             none_of(Own, [&](const Followed *Each) { return *Each == Now; });
    };
    return any_of(Own, std::mem_fn(&Followed::isChanged)) ||
           any_of(Record.location_ops(), isUnexplained);
  }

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
  DenseMap<Identity, SmallVector<const Followed *, 1>> Known;
  std::deque<Followed> Operands;
  std::deque<WeakTrackingVH> Phis;
  std::deque<Shift> Shifts;
};

} // namespace

void watchInstCombine(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Census>(Callbacks, {"InstCombinePass"});
}

} // namespace mirpipe

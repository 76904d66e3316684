// Ends the records of a sum that InstCombine has replaced by its operand.
//
// Where only some bits are read, it takes the others out of the constant, which may leave zero. The
// sum's records then name the operand, as if the two were equal.
#include "shadows.h"

#include <llvm/IR/PatternMatch.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// The operand that `Sum` always differs from, if it has one.
Value *changedOperand(Value *Sum) {
  using namespace PatternMatch;
  Value *Operand = nullptr;
  const APInt *Number = nullptr;
  bool Changes = Sum && (match(Sum, m_Add(m_Value(Operand), m_APInt(Number))) ||
                         match(Sum, m_Sub(m_Value(Operand), m_APInt(Number))) ||
                         match(Sum, m_Xor(m_Value(Operand), m_APInt(Number))));
  return Changes && !Number->isZero() ? Operand : nullptr;
}

/// The records that name such a sum before the pass. Those of a promoted variable count too.
class Sums {
public:
  explicit Sums(Function &F) {
    forEachValue(F, [&](const DbgVariableRecord &Record) {
      for (unsigned Index = 0; Index < Record.getNumVariableLocationOps(); ++Index)
        if (Value *Operand = changedOperand(Record.getVariableLocationOp(Index)))
          All[identityOf(Record)].push_back({Record.getExpression(), Index, Operand});
    });
  }

  void mend(Function &F) const {
    if (!All.empty())
      forEachValue(F, [&](DbgVariableRecord &Record) {
        auto IsBypassed = [&](const Sum &Old) {
          return Record.getExpression() == Old.Expression && Old.Operand &&
                 Record.getVariableLocationOp(Old.Index) == Old.Operand;
        };
        if (auto Own = All.find(identityOf(Record));
            Own != All.end() && any_of(Own->second, IsBypassed))
          Record.setKillLocation();
      });
  }

private:
  struct Sum {
    const DIExpression *Expression;
    unsigned Index;
    WeakTrackingVH Operand;
  };

  DenseMap<Identity, SmallVector<Sum, 1>> All;
};

} // namespace

void watchForBypassedSums(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Sums>(Callbacks, {"InstCombinePass"});
}

} // namespace mirpipe

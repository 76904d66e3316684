// Ends the records of a sum that InstCombine has replaced by its operand.
//
// Where only some bits are read, it takes the others out of the constant, which may leave zero. The
// sum's records then name the operand, as if the two were equal.
#include "shadows.h"

#include <llvm/IR/PatternMatch.h>

using namespace llvm;

namespace mirpipe {
namespace {

bool isSum(const Value *Each) {
  const auto *I = dyn_cast_or_null<BinaryOperator>(Each);
  return I && is_contained({Instruction::Add, Instruction::Sub, Instruction::Xor}, I->getOpcode());
}

/// Whether `Now` is `Own`, although what was added to that has not become zero.
bool lacks(const Value *Now, const Value *Own, Value *Added) {
  return Own && Now == Own && !(Added && PatternMatch::match(Added, PatternMatch::m_Zero()));
}

/// The records that name a sum before the pass. Those of a promoted variable count too.
class Sums {
public:
  explicit Sums(Function &F) {
    forEachValue(F, [&](const DbgVariableRecord &Record) {
      for (unsigned Index = 0; Index < Record.getNumVariableLocationOps(); ++Index)
        if (const Value *Own = Record.getVariableLocationOp(Index); isSum(Own))
          All[identityOf(Record)].push_back({Record.getExpression(), Index,
                                             cast<User>(Own)->getOperand(0),
                                             cast<User>(Own)->getOperand(1)});
    });
  }

  void mend(Function &F) const {
    if (!All.empty())
      forEachValue(F, [&](DbgVariableRecord &Record) {
        auto IsBypassed = [&](const Sum &Old) {
          if (Record.getExpression() != Old.Expression)
            return false;
          const Value *Now = Record.getVariableLocationOp(Old.Index);
          return lacks(Now, Old.Left, Old.Right) || lacks(Now, Old.Right, Old.Left);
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
    WeakTrackingVH Left, Right;
  };

  DenseMap<Identity, SmallVector<Sum, 1>> All;
};

} // namespace

void watchForBypassedSums(PassInstrumentationCallbacks &Callbacks) {
  compareAround<Sums>(Callbacks, {"InstCombinePass"});
}

} // namespace mirpipe

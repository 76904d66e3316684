// Ends a shadow wherever the optimiser drops one of its records, or moves code past one.
//
// LLVM deletes the records of a block that it bypasses or turns into a choice, and leaves them
// behind when it hoists or sinks the block's code. Another record of the same shadow, such as that
// of a loop's previous iteration, would then seem to hold there.
#include "shadows.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Instructions.h>

#include <deque>

using namespace llvm;

namespace mirpipe {
namespace {

/// A path on which more effects than this were deleted is taken for one that cannot run. Where a
/// pass merges effects instead, it does so for far fewer.
constexpr unsigned MaxDeleted = 64;

/// In how many blocks a record is looked for.
constexpr unsigned MaxBack = 16;

/// Whether each way to `Last` has a record of the shadow `Of` since its latest effect.
bool follows(const Instruction &Last, Shadow Of) {
  auto IsOwn = [&](const DbgVariableRecord &Record) { return shadowOf(Record) == Of; };
  SmallSetVector<const Instruction *, 4> Ends;
  Ends.insert(&Last);
  for (unsigned At = 0; At < Ends.size(); ++At) {
    const Instruction *I = Ends[At];
    while (I && none_of(filterDbgVars(I->getDbgRecordRange()), IsOwn))
      if (I = I->getPrevNode(); I && isEffect(*I))
        return false;
    if (!I)
      for (const BasicBlock *From : predecessors(Ends[At]->getParent()))
        Ends.insert(From->getTerminator());
    if (Ends.size() > MaxBack)
      return false;
  }
  return true;
}

/// The successors of `Block`, but for those that a constant condition rules out.
SmallVector<BasicBlock *, 2> waysOut(BasicBlock &Block) {
  Instruction *Last = Block.getTerminator();
  auto *Known = Last->getNumOperands() ? dyn_cast<ConstantInt>(Last->getOperand(0)) : nullptr;
  if (auto *Switch = dyn_cast<SwitchInst>(Last); Switch && Known)
    return {Switch->findCaseValue(Known)->getCaseSuccessor()};
  if (isa<BranchInst>(Last) && Known)
    return {Last->getSuccessor(Known->isZero())};
  return to_vector<2>(successors(&Block));
}

/// The order of a function's instructions, and of the shadows that change.
class Order {
public:
  explicit Order(Function &F) {
    Shadows Changing = changingShadows(F);
    if (Changing.empty())
      return;
    // The records of a block that cannot run are no loss.
    for (SmallVector<BasicBlock *> Pending{&F.getEntryBlock()}; !Pending.empty();)
      if (BasicBlock *Block = Pending.pop_back_val(); !Starts.contains(Block)) {
        add(*Block, Changing);
        append_range(Pending, Successors[Items.size() - 1] = waysOut(*Block));
      }
  }

  void mend(Function &F) {
    if (Items.empty())
      return;
    DenseSet<Identity> Left;
    forEachShadow(F, [&](DbgVariableRecord &Record) { Left.insert(identityOf(Record)); });
    for (unsigned At = 0, Start = 0; At < Items.size(); ++At)
      if (Items[At].EndsBlock) {
        endAtParted(ArrayRef(Items).take_front(At + 1).drop_front(Start), Left);
        Start = At + 1;
      } else if (Items[At].Record && !Left.contains({Items[At].Record, Items[At].Of})) {
        endAfter(At);
      } else if (Items[At].Record) {
        endIfBypassed(At);
      }
  }

private:
  /// A record or an instruction.
  struct Item {
    /// The pass may have freed it.
    const DbgVariableRecord *Record;
    Shadow Of;
    WeakVH Code;
    const DILocation *Location;
    bool EndsBlock = false, IsEffect = false;
  };

  void add(BasicBlock &Block, const Shadows &Changing) {
    Starts[&Block] = Items.size();
    if (!Block.getUniquePredecessor())
      Joins.insert(&Block);
    for (Instruction &I : make_range(Block.getFirstNonPHIIt(), Block.end())) {
      forEachShadow(I, [&](DbgVariableRecord &Record) {
        if (Shadow Of = shadowOf(Record); Changing.contains(Of))
          Items.push_back({&Record, Of, nullptr, Record.getDebugLoc().get()});
      });
      Items.push_back({nullptr, {}, &I, I.getDebugLoc().get(), I.isTerminator(), isEffect(I)});
    }
  }

  Instruction *code(unsigned At) const { return cast_or_null<Instruction>(Items[At].Code); }

  /// Ends the shadow of the record `Dropped` at the first instruction that is left on each path
  /// from it, unless another of its records comes first.
  void endAfter(unsigned Dropped) {
    // Each with the number of deleted effects before it. The nearest come first.
    std::deque<std::pair<unsigned, unsigned>> Pending{{Dropped + 1, 0}};
    while (!Pending.empty()) {
      auto [At, Deleted] = Pending.front();
      Pending.pop_front();
      unsigned &Fewest = Seen.try_emplace({At, Items[Dropped].Of}, MaxDeleted + 1).first->second;
      if (Deleted >= Fewest || Items[At].Of == Items[Dropped].Of)
        continue;
      Fewest = Deleted;
      if (isInPlace(At))
        end(Items[Dropped], *code(At));
      else if (!Items[At].EndsBlock)
        Pending.emplace_front(At + 1, Deleted + (Items[At].IsEffect && !code(At)));
      else
        for (const BasicBlock *Next : Successors[At])
          Pending.emplace_back(Starts.lookup(Next), Deleted);
    }
  }

  /// Ends the shadow of the record `Kept` at each next instruction that only it led to, and that
  /// has another way in now. LLVM has then copied the record for that way, and dropped the copy.
  void endIfBypassed(unsigned Kept) {
    for (SmallVector<unsigned> Pending{Kept + 1}; !Pending.empty();) {
      unsigned At = Pending.pop_back_val();
      if (Items[At].Of == Items[Kept].Of)
        continue;
      if (Items[At].EndsBlock) {
        for (const BasicBlock *Next : SmallSetVector<BasicBlock *, 2>(from_range, Successors[At]))
          if (!Joins.contains(Next))
            Pending.push_back(Starts.lookup(Next));
      } else if (!isInPlace(At)) {
        Pending.push_back(At + 1);
      } else if (code(At)->getParent() != Items[Kept].Record->getParent() &&
                 !follows(*code(At), Items[Kept].Of)) {
        end(Items[Kept], *code(At));
      }
    }
  }

  /// A speculated instruction loses its location.
  bool isInPlace(unsigned At) const {
    const Instruction *I = code(At);
    return I && !I->isEHPad() &&
           (I->isTerminator() || I->mayHaveSideEffects() ||
            (I->getDebugLoc() && I->getDebugLoc().get() == Items[At].Location));
  }

  /// Ends the shadow of each record that is `Left` in one old block at that block's effects which
  /// are now apart from it.
  void endAtParted(ArrayRef<Item> Block, const DenseSet<Identity> &Left) {
    MapVector<const BasicBlock *, SmallVector<Instruction *>> Effects;
    for (const Item &Each : Block)
      if (auto *I = cast_or_null<Instruction>(Each.Code); I && isEffect(*I))
        Effects[I->getParent()].push_back(I);
    DenseSet<std::pair<Shadow, const BasicBlock *>> Ended;
    for (const Item &Kept : Block)
      for (const auto &[Now, Own] : Effects)
        if (Left.contains({Kept.Record, Kept.Of}) && Kept.Record->getParent() != Now &&
            Ended.insert({Kept.Of, Now}).second)
          for (Instruction *I : Own)
            end(Kept, *I);
  }

  /// It goes before any record that is left there.
  static void end(const Item &Record, Instruction &Next) {
    Next.getParent()->createMarker(&Next)->insertDbgRecord(endOf(Record.Of, Record.Location),
                                                           /*InsertAtHead=*/true);
  }

  std::vector<Item> Items;
  /// By item of a terminator, and the first item of each. The pass may have freed the blocks.
  DenseMap<unsigned, SmallVector<BasicBlock *, 2>> Successors;
  DenseMap<const BasicBlock *, unsigned> Starts;
  DenseSet<const BasicBlock *> Joins;
  /// By item and shadow, the fewest deleted effects that a path to it has had.
  DenseMap<std::pair<unsigned, Shadow>, unsigned> Seen;
};

} // namespace

void watchForDroppedShadows(PassInstrumentationCallbacks &Callbacks) {
  // The other passes delete only blocks that cannot be reached.
  compareAround<Order>(Callbacks, {"SimplifyCFGPass", "JumpThreadingPass", "ADCEPass"});
}

} // namespace mirpipe

// Reduces what several paths through one block say about the variables to what all of them say.
#include "parked.h"

using namespace llvm;

namespace mirpipe::parked {
namespace {

/// A variable or a label with the call that it is inlined at, or else a `DBG_PHI`'s number.
using Subject = std::pair<const void *, uintptr_t>;

Subject subjectOf(const MachineInstr &MI) {
  if (MI.isDebugPHI())
    return {nullptr, MI.getOperand(1).getImm()};
  const void *Named =
      MI.isDebugLabel() ? static_cast<const void *>(MI.getDebugLabel()) : MI.getDebugVariable();
  return {Named, reinterpret_cast<uintptr_t>(MI.getDebugLoc().getInlinedAt())};
}

bool saysTheSame(const MachineInstr &A, const MachineInstr &B) {
  return A.getOpcode() == B.getOpcode() &&
         std::equal(A.operands_begin(), A.operands_end(), B.operands_begin(), B.operands_end(),
                    [](const auto &X, const auto &Y) { return X.isIdenticalTo(Y); });
}

/// The last word that one path has said on each subject or fragment of one.
class LastWords {
public:
  void add(Placed Word) {
    auto &Said = Words[subjectOf(*Word.MI)];
    erase_if(Said, [&](Placed Each) {
      return !Word.MI->isDebugValueLike() ||
             Each.MI->getDebugExpression()->fragmentsOverlap(Word.MI->getDebugExpression());
    });
    Said.push_back(Word);
  }

  /// Whether the path, at the gap of `Word`, says what that does.
  bool includes(Placed Word) const {
    // A place may hold another value in another gap.
    bool IsTimeless = none_of(Word.MI->operands(),
                              [](auto &MO) { return MO.isFI() || (MO.isReg() && MO.getReg()); });
    auto Said = Words.find(subjectOf(*Word.MI));
    return Said != Words.end() && any_of(Said->second, [&](Placed Each) {
             return (IsTimeless || Each.Gap == Word.Gap) && saysTheSame(*Each.MI, *Word.MI);
           });
  }

private:
  DenseMap<Subject, SmallVector<Placed, 1>> Words;
};

} // namespace

Placement takeLeading(Placement &Debug, const MachineBasicBlock &MBB) {
  Placement Leading, Rest;
  bool PassedReference = false;
  for (Placed Word : Debug) {
    // A `DBG_PHI` only reads its place, but an earlier reference means what it read last time.
    Register Place =
        Word.MI->isDebugPHI() ? placeOf(Word.MI->getOperand(0), *MBB.getParent()) : Register();
    auto Disturbs = [&](const MachineInstr &MI) {
      return overwrites(MI, Place) || (Place.isStack() && MI.mayStore() && MI.memoperands_empty());
    };
    bool Leads = Word.Gap == 0 || (Place && !PassedReference &&
                                   std::none_of(MBB.instr_begin(),
                                                std::next(MBB.instr_begin(), Word.Gap), Disturbs));
    PassedReference |=
        !Leads && any_of(Word.MI->operands(), [](auto &MO) { return MO.isDbgInstrRef(); });
    (Leads ? Leading : Rest).push_back(Word);
  }
  Debug = std::move(Rest);
  return Leading;
}

Placement agreement(ArrayRef<Placement> Paths, MachineFunction &MF) {
  if (all_equal(Paths))
    return Paths.empty() ? Placement() : Paths.front();
  std::vector<std::pair<Placed, unsigned>> All;
  for (const auto &[Number, Debug] : enumerate(Paths))
    for (Placed Each : Debug)
      All.emplace_back(Each, Number);
  stable_sort(All, [](const auto &A, const auto &B) { return A.first.Gap < B.first.Gap; });

  Placement Result;
  std::vector<LastWords> Said(Paths.size());
  for (ArrayRef Rest(All); !Rest.empty();) {
    auto Here = Rest.take_while([&](auto &Each) { return Each.first.Gap == Rest[0].first.Gap; });
    Rest = Rest.drop_front(Here.size());
    for (auto [Word, Number] : Here)
      Said[Number].add(Word);
    // An agreed fragment must come after the end of a disputed one that overlaps it.
    Placement Agreed;
    LastWords Emitted;
    for (const auto &Each : Here) {
      Placed Word = Each.first;
      bool Holds = all_of(Said, [&](const LastWords &Path) { return Path.includes(Word); });
      if (!Holds && !Word.MI->isDebugLabel())
        Word.MI = undefined(*Word.MI, MF);
      if (Emitted.includes(Word))
        continue;
      Emitted.add(Word);
      (Holds ? Agreed : Result).push_back(Word);
    }
    append_range(Result, Agreed);
  }
  return Result;
}

} // namespace mirpipe::parked

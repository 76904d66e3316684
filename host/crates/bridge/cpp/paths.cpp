// Walks a function as it was before a pass and as it is now in step, from the entry.
//
// A pass may split, join, copy, merge and bypass blocks, but each path runs much the same code in
// the same order. So each new block stands for one or more stretches of old path, and gets the
// debug instructions on which those agree.
#include "parked.h"

using namespace llvm;

namespace mirpipe::parked {
namespace {

/// A place in the old function: before an instruction of code, and before a debug instruction.
struct Cursor {
  const Block *In;
  unsigned Code = 0, Debug = 0;
  bool operator==(const Cursor &Other) const {
    return In == Other.In && Code == Other.Code && Debug == Other.Debug;
  }
};

/// An old edge, followed through blocks that have been bypassed.
struct Edge {
  const Block *To;
  /// The debug instructions of those blocks.
  Placement Passed;
};

/// One old place at which a new block is entered.
struct Entry {
  Cursor At;
  /// The new blocks that lead here at that place; null for one that also leads elsewhere.
  SmallVector<const MachineBasicBlock *, 2> Sources;
  /// The debug instructions that the block has on this path.
  Placement Debug;
  /// Whether those are just what it had, and so were not filled in.
  bool IsUnchanged = false;
};

/// What is known of one new block.
struct Arrivals {
  SmallVector<Entry, 1> Entries;
  /// For each way in, the debug instructions on the edge.
  SmallVector<Placement, 1> OnEdges;
  /// What belongs to the paths from here, but would be disputed in the successor.
  Placement Trailing;
};

class Walk {
public:
  explicit Walk(const Function &Parked)
      : Parked(Parked), MF(Parked.MF), Known(MF.getNumBlockIDs()) {
    for (const MachineBasicBlock &MBB : MF)
      if (const Block *Old = Parked.earlier(MBB))
        Surviving.insert(Old);
  }

  DenseMap<const MachineBasicBlock *, Placement> run() {
    // The entry comes first. Later blocks that no walk has reached are unreachable.
    for (MachineBasicBlock &MBB : MF) {
      if (const Block *Old = Parked.earlier(MBB); Old && of(MBB).Entries.empty())
        arrive(MBB, MBB, {Old});
      while (!Pending.empty()) {
        auto [Next, Index] = Pending.pop_back_val();
        cross(*Next, Index);
      }
    }
    for (MachineBasicBlock &MBB : MF)
      if (of(MBB).Entries.size() > 1)
        separate(MBB);
    DenseMap<const MachineBasicBlock *, Placement> Result;
    for (MachineBasicBlock &MBB : MF)
      if (std::optional<Placement> Debug = conclude(MBB))
        Result[&MBB] = std::move(*Debug);
    return Result;
  }

private:
  Arrivals &of(const MachineBasicBlock &MBB) { return Known[MBB.getNumber()]; }

  void arrive(const MachineBasicBlock &From, MachineBasicBlock &To, Cursor At,
              Placement OnEdge = {}) {
    Arrivals &Here = of(To);
    auto *Same = find_if(Here.Entries, [&](const Entry &Each) { return Each.At == At; });
    if (Same == Here.Entries.end()) {
      Pending.emplace_back(&To, Here.Entries.size());
      Same = &Here.Entries.emplace_back(Entry{At, {}, {}});
    }
    bool IsPrivate = &From != &To && From.getSingleSuccessor() == &To && OnEdge.empty();
    Same->Sources.push_back(IsPrivate ? &From : nullptr);
    if (!is_contained(Here.OnEdges, OnEdge))
      Here.OnEdges.push_back(std::move(OnEdge));
  }

  /// Takes the path through `MBB` that starts at one of its entries.
  void cross(MachineBasicBlock &MBB, unsigned Index) {
    const Block *Own = Parked.earlier(MBB);
    std::optional<Cursor> Next = of(MBB).Entries[Index].At;
    if (Next == Cursor{Own} && Parked.isUnchanged(*Own)) {
      of(MBB).Entries[Index].IsUnchanged = true;
      for (MachineBasicBlock *Successor : MBB.successors())
        arrive(MBB, *Successor, {Parked.earlier(*Successor)});
      return;
    }
    Path New(MBB);
    SmallDenseSet<std::pair<const Block *, unsigned>> Entered;
    while (Next && Entered.insert({Next->In, New.Reached}).second)
      Next = advance(New, *Next);
    stable_sort(New.Debug, [](Placed A, Placed B) { return A.Gap < B.Gap; });
    of(MBB).Entries[Index].Debug = std::move(New.Debug);
  }

  static const Placement &debugOf(const Entry &Way) {
    return Way.IsUnchanged ? Way.At.In->Debug : Way.Debug;
  }

  /// Gives what starts each path through a shared block to the blocks that only this path leaves.
  void separate(const MachineBasicBlock &MBB) {
    SmallDenseMap<const MachineBasicBlock *, const Entry *> Owners;
    SmallVector<Entry, 1> Entries = of(MBB).Entries;
    SmallVector<Placement, 2> Leading;
    for (Entry &Way : Entries) {
      Way.Debug = Placement(debugOf(Way));
      Way.IsUnchanged = false;
      Leading.push_back(takeLeading(Way.Debug, MBB));
      for (const MachineBasicBlock *From : Way.Sources)
        if (From ? Owners.try_emplace(From, &Way).first->second != &Way : !Leading.back().empty())
          return;
    }
    for (auto [From, Way] : Owners)
      if (From)
        of(*From).Trailing = Leading[Way - Entries.begin()];
    of(MBB).Entries = std::move(Entries);
  }

  /// The debug instructions of `MBB`, unless it is just as it was.
  std::optional<Placement> conclude(MachineBasicBlock &MBB) {
    const Arrivals &Here = of(MBB);
    Placement Debug = agreement(Here.OnEdges, MF);
    if (Here.Entries.size() == 1 && Here.Entries[0].IsUnchanged && Debug.empty() &&
        Here.Trailing.empty())
      return std::nullopt;
    Path Bounds(MBB);
    for (Placed &Each : Debug)
      Each.Gap = Bounds.FirstGap;
    append_range(Debug, agreement(SmallVector<Placement, 1>(map_range(Here.Entries, debugOf)), MF));
    for (Placed Each : Here.Trailing)
      Debug.push_back({Bounds.LastGap, Each.MI});
    return Debug;
  }

  /// Takes the path through one old block. Returns the next one, if that too is part of `New`.
  std::optional<Cursor> advance(Path &New, Cursor At) {
    const Block &Old = *At.In, *Own = Parked.earlier(New.MBB);
    Alignment Aligned(Parked, Old, At.Code, New);
    ArrayRef<Placed> Debug = ArrayRef(Old.Debug).drop_front(At.Debug);
    if (!firstCode(Old, Aligned.end()) || endsAlike(Old, New.MBB)) {
      Aligned.carry(Debug);
      return leave(New, Old);
    }
    if (Own && Own != &Old && !New.Reached && Aligned.end() == At.Code && hasCodeLeft(New)) {
      // The walk has lost its way, and starts again with this block's own.
      end(New, Debug);
      return Cursor{Own};
    }
    // The rest was split off, or merged with the tail of another block.
    Debug = Debug.take_while([&](Placed Each) { return Each.Gap <= Aligned.end(); });
    Aligned.carry(Debug);
    for (MachineBasicBlock *Next : New.MBB.successors())
      arrive(New.MBB, *Next, {&Old, Aligned.end(), At.Debug + static_cast<unsigned>(Debug.size())});
    return std::nullopt;
  }

  /// Whether `MBB` ends where `Old` did, although some of the old code is missing from it.
  bool endsAlike(const Block &Old, MachineBasicBlock &MBB) const {
    SmallPtrSet<const MachineBasicBlock *, 4> Reached;
    for (const MachineBasicBlock *Next : Old.Successors) {
      MachineBasicBlock *Now = survivor(*follow(Parked.before(Next), MBB).To, MBB);
      if (MBB.succ_size() == 1 && Now != *MBB.succ_begin())
        return false;
      if (Now)
        Reached.insert(Now);
    }
    return Reached.size() >= std::min(MBB.succ_size(), 2U) ||
           any_of(Reached, [&](auto *Now) { return MBB.isSuccessor(Now); });
  }

  /// Pairs the edges that leave `Old` with those that leave `New`, or finds that `New` goes on.
  std::optional<Cursor> leave(Path &New, const Block &Old) {
    MachineBasicBlock &MBB = New.MBB;
    SmallVector<Edge, 2> Open;
    for (const MachineBasicBlock *Next : Old.Successors)
      Open.push_back(follow(Parked.before(Next), MBB));
    SmallPtrSet<const Block *, 4> Absorbed;
    while (!Open.empty()) {
      if (all_of(Open, [&](const Edge &Each) { return Each.To == Open[0].To; }))
        return goOn(New, Open);
      auto IsLoose = [&](const Edge &Each) {
        return !Surviving.contains(Each.To) && heirs(*Each.To, New).empty();
      };
      // The arms of a conditional go before the block in which they join.
      auto *Arm = find_if(Open, [&](const Edge &Each) {
        return IsLoose(Each) && none_of(Open, [&](const Edge &Other) {
                 return Other.To != Each.To && is_contained(Other.To->Successors, Each.To->MBB);
               });
      });
      if (Arm == Open.end())
        Arm = find_if(Open, IsLoose);
      if (Arm == Open.end())
        break;
      // The code of a conditional block now runs on every path, or on none.
      Edge Taken = std::move(*Arm);
      Open.erase(Arm);
      end(New, Taken.Passed);
      if (!Absorbed.insert(Taken.To).second || (Taken.To->Successors.empty() && !MBB.succ_empty()))
        continue;
      end(New, Taken.To->Debug);
      for (const MachineBasicBlock *Next : Taken.To->Successors)
        Open.push_back(follow(Parked.before(Next), MBB));
    }
    SmallPtrSet<const MachineBasicBlock *, 4> Served;
    for (const Edge &Each : Open) {
      for (MachineBasicBlock *Next : heirs(*Each.To, New)) {
        arrive(MBB, *Next, {Each.To}, Each.Passed);
        Served.insert(Next);
      }
    }
    serveOthers(MBB, Old, Served);
    return std::nullopt;
  }

  /// Ends or continues a path whose `Open` edges all lead to one block.
  std::optional<Cursor> goOn(Path &New, ArrayRef<Edge> Open) {
    const Block &Old = *Open[0].To;
    SmallVector<Placement, 2> Passed;
    for (const Edge &Each : Open)
      Passed.push_back(Each.Passed);
    MachineBasicBlock *Next = survivor(Old, New.MBB);
    if (!Next && New.MBB.succ_size() == 1 && !hasCodeLeft(New))
      Next = *New.MBB.succ_begin();
    unsigned Gap = Next ? New.LastGap : here(New);
    for (Placed Each : agreement(Passed, MF))
      New.Debug.push_back({Gap, Each.MI});
    if (!Next)
      return Cursor{&Old};
    arrive(New.MBB, *Next, {&Old});
    serveOthers(New.MBB, Old, SmallPtrSet<const MachineBasicBlock *, 1>{Next});
    return std::nullopt;
  }

  /// Lets the walk reach the successors that no old edge accounts for.
  void serveOthers(MachineBasicBlock &MBB, const Block &Old,
                   const SmallPtrSetImpl<const MachineBasicBlock *> &Served) {
    for (MachineBasicBlock *Next : MBB.successors()) {
      if (Served.contains(Next) || Served.contains(pastNewBlocks(Next)))
        continue;
      const Block *Own = Parked.earlier(*Next);
      unsigned Code = Old.Code.size(), Debug = Old.Debug.size();
      arrive(MBB, *Next, Own ? Cursor{Own} : Cursor{&Old, Code, Debug});
    }
  }

  /// Follows an edge to `Old` through the blocks without code that `From` no longer leads to.
  Edge follow(const Block &Old, MachineBasicBlock &From) const {
    const Block *To = &Old;
    Placement Passed;
    SmallPtrSet<const Block *, 4> Seen;
    while (To->Successors.size() == 1 && !survivor(*To, From) && !firstCode(*To, 0) &&
           Seen.insert(To).second) {
      for (Placed Each : To->Debug)
        Passed.push_back({0, Each.MI});
      To = &Parked.before(To->Successors[0]);
    }
    return {To, std::move(Passed)};
  }

  /// `Old` itself, if `From` leads to it directly or through blocks that are new.
  MachineBasicBlock *survivor(const Block &Old, MachineBasicBlock &From) const {
    auto Leads = [&](MachineBasicBlock *Next) { return pastNewBlocks(Next) == Old.MBB; };
    return Surviving.contains(&Old) && any_of(From.successors(), Leads) ? Old.MBB : nullptr;
  }

  MachineBasicBlock *pastNewBlocks(MachineBasicBlock *MBB) const {
    SmallPtrSet<const MachineBasicBlock *, 4> Seen;
    while (!Parked.earlier(*MBB) && MBB->succ_size() == 1 && Seen.insert(MBB).second)
      MBB = *MBB->succ_begin();
    return MBB;
  }

  /// The successors of `New` that may run in place of `Old`.
  SmallVector<MachineBasicBlock *, 1> heirs(const Block &Old, const Path &New) const {
    if (MachineBasicBlock *Itself = survivor(Old, New.MBB))
      return {Itself};
    SmallVector<MachineBasicBlock *, 1> Result;
    std::optional<unsigned> First = firstCode(Old, 0);
    for (MachineBasicBlock *Next : New.MBB.successors()) {
      const MachineInstr *Start = firstCode(*Next);
      // Code that all successors began with may have been hoisted out of them.
      auto IsTwin = [&](const MachineInstr *MI) {
        bool MayStart = Parked.wasErased(MI) || MI == Start ||
                        (MI == Old.Code[*First] && !New.Index.contains(MI));
        return MayStart && Parked.traitsOf(MI).Shape == Traits(*Start).Shape;
      };
      if (First && Start ? any_of(Old.Code, IsTwin) : !First && !Start)
        Result.push_back(Next);
    }
    return Result;
  }

  std::optional<unsigned> firstCode(const Block &Old, unsigned From) const {
    for (unsigned At = From; At < Old.Code.size(); ++At)
      if (Parked.traitsOf(Old.Code[At]).Counts)
        return At;
    return std::nullopt;
  }

  /// The first instruction that runs from `MBB` on, unless a conditional branch comes first.
  static const MachineInstr *firstCode(const MachineBasicBlock &MBB) {
    SmallPtrSet<const MachineBasicBlock *, 4> Seen;
    for (const auto *At = &MBB; At && Seen.insert(At).second; At = At->getSingleSuccessor())
      if (auto Found = find_if(At->instrs(), counts); Found != At->instr_end())
        return &*Found;
    return nullptr;
  }

  static bool hasCodeLeft(const Path &New) {
    return any_of(drop_begin(New.Code, New.Reached), [](auto *MI) { return counts(*MI); });
  }

  /// The gap that the path has reached, after the debug instructions that it has placed.
  static unsigned here(const Path &New) {
    unsigned Gap = std::max(New.Reached, New.Debug.empty() ? 0 : New.Debug.back().Gap);
    return std::min(std::max(Gap, New.FirstGap), New.LastGap);
  }

  /// Makes undefined what `Debug` would have assigned.
  void end(Path &New, ArrayRef<Placed> Debug) const {
    for (Placed Each : Debug)
      if (MachineInstr *Undefined = undefined(*Each.MI, MF))
        New.Debug.push_back({here(New), Undefined});
  }

  const Function &Parked;
  MachineFunction &MF;
  /// By block number.
  std::vector<Arrivals> Known;
  DenseSet<const Block *> Surviving;
  SmallVector<std::pair<MachineBasicBlock *, unsigned>> Pending;
};

} // namespace

DenseMap<const MachineBasicBlock *, Placement> followPaths(const Function &Parked) {
  return Walk(Parked).run();
}

} // namespace mirpipe::parked

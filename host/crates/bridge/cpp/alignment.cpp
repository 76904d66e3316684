// Finds the instructions of an old block in a new one, and so the gaps for its debug instructions.
#include "parked.h"

using namespace llvm;

namespace mirpipe::parked {

Path::Path(MachineBasicBlock &MBB) : MBB(MBB) {
  for (MachineInstr &MI : MBB.instrs()) {
    if (MI.isPHI() || (MI.isEHLabel() && MBB.isEHPad() && FirstGap == Code.size()))
      FirstGap = Code.size() + 1;
    if (LastGap == Code.size() && !MI.isTerminator())
      ++LastGap;
    if (!isNew(&MI))
      Index[&MI] = Code.size();
    Code.push_back(&MI);
  }
}

Alignment::Alignment(const Function &Parked, const Block &Old, unsigned From, Path &New)
    : Parked(Parked), TRI(*Parked.MF.getSubtarget().getRegisterInfo()), Old(Old), New(New),
      From(From), End(From), Start(New.Reached), Image(Old.Code.size(), Nowhere),
      Anchors(Old.Code.size()) {
  findSurvivors();
  unsigned OldBegin = From, NewBegin = Start;
  const BitVector Survivors = Anchors;
  for (unsigned Anchor : Survivors.set_bits())
    findStandIns(std::exchange(OldBegin, Anchor + 1), Anchor,
                 std::exchange(NewBegin, Image[Anchor] + 1), Image[Anchor]);
  findStandIns(OldBegin, Old.Code.size(), NewBegin, New.Code.size());
  if (Anchors.any())
    End = Anchors.find_last() + 1;
}

/// The anchors are a longest sequence of survivors that are still in their old order.
void Alignment::findSurvivors() {
  SmallVector<unsigned, 32> Tails, Previous(Old.Code.size());
  for (unsigned At = From; At < Old.Code.size(); ++At) {
    auto Found = New.Index.find(Old.Code[At]);
    if (Found == New.Index.end() || Found->second < Start)
      continue;
    Image[At] = Found->second;
    auto *Tail = partition_point(Tails, [&](unsigned Each) { return Image[Each] < Image[At]; });
    Previous[At] = Tail == Tails.begin() ? Nowhere : Tail[-1];
    if (Tail == Tails.end())
      Tails.push_back(At);
    else
      *Tail = At;
  }
  for (unsigned At = Tails.empty() ? Nowhere : Tails.back(); At != Nowhere; At = Previous[At])
    Anchors.set(At);
}

/// Whether `MI` is a later step of the expansion that `First` begins, as of a wide constant.
static bool goesOnWith(const MachineInstr &MI, const MachineInstr &First) {
  auto IsRefined = [&](const MachineOperand &MO) {
    return MO.getReg().isPhysical() && overwrites(First, MO.getReg()) &&
           MI.readsRegister(MO.getReg(), MI.getMF()->getSubtarget().getRegisterInfo());
  };
  return isNew(&MI) && !First.isCall() && MI.getDebugLoc() == First.getDebugLoc() &&
         any_of(MI.defs(), IsRefined);
}

/// Between two anchors, pairs each missing instruction with its copy, twin or replacement.
void Alignment::findStandIns(unsigned OldBegin, unsigned OldEnd, unsigned NewBegin,
                             unsigned NewEnd) {
  // Where the block was cut or extended, what is missing may rather be in another block.
  bool IsClosed = OldEnd < Old.Code.size() || Parked.keepsSuccessors(Old, New.MBB);
  for (unsigned At = OldBegin; At < OldEnd && NewBegin < NewEnd; ++At) {
    if (Image[At] != Nowhere)
      continue;
    Traits Missing = Parked.traitsOf(Old.Code[At]);
    bool WasErased = Parked.wasErased(Old.Code[At]);
    for (unsigned Next = NewBegin; Missing.Counts && Next < NewEnd; ++Next) {
      MachineInstr *MI = New.Code[Next];
      if (!counts(*MI))
        continue;
      bool IsNew = isNew(MI), IsTwin = Traits(*MI).Shape == Missing.Shape;
      bool Replaces = IsClosed && WasErased && IsNew && MI->isCall() == Missing.IsCall &&
                      (Missing.IsCall || MI->getDebugLoc().get() == Missing.Location);
      if (IsTwin || Replaces) {
        if (IsTwin && WasErased && Missing.Number && !IsNew && !MI->getMF()->getRegInfo().isSSA())
          Twins[Missing.Number] = MI;
        Image[At] = Next;
        Anchors.set(At);
        NewBegin = Next + 1;
        while (!IsTwin && NewBegin < NewEnd && goesOnWith(*New.Code[NewBegin], *MI))
          ++NewBegin;
        break;
      }
      if (MI->isCall())
        break;
    }
  }
}

/// The gap after an anchor and whatever else it was expanded into, or with `Nowhere` the first gap.
unsigned Alignment::gapAfter(unsigned Anchor) const {
  int Following = Anchor == Nowhere ? Anchors.find_first() : Anchors.find_next(Anchor);
  unsigned Limit = Following < 0 ? New.LastGap : Image[Following];
  if (Anchor == Nowhere) {
    // What was sunk or hoisted to here comes from earlier in the source.
    unsigned Gap = std::max(Start, New.FirstGap);
    auto IsGuest = [&](MachineInstr *MI) { return !isNew(MI) && !is_contained(Old.Code, MI); };
    while (Start == 0 && Old.MBB == &New.MBB && Parked.keepsSuccessors(Old, New.MBB) &&
           Gap < Limit && IsGuest(New.Code[Gap]))
      ++Gap;
    return Gap;
  }
  unsigned Gap = Image[Anchor] + 1;
  const MachineInstr &First = *New.Code[Image[Anchor]];
  bool WasReplaced = Parked.wasErased(Old.Code[Anchor]) && Parked.keepsSuccessors(Old, New.MBB);
  while (WasReplaced && Gap < Limit && isNew(New.Code[Gap]) && !New.Code[Gap]->isCall() &&
         !New.Code[Gap]->getFlag(MachineInstr::FrameDestroy) &&
         New.Code[Gap]->getDebugLoc() == First.getDebugLoc())
    ++Gap;
  return Gap;
}

void Alignment::carry(ArrayRef<Placed> Debug) {
  // A variable's assignments keep their order when one of them has to wait for its register.
  SmallDenseMap<DebugVariableAggregate, unsigned> Floors;
  // A reference stays after the `DBG_PHI` that it names.
  SmallDenseMap<unsigned, unsigned> DelayedPhis;
  unsigned Passed = From, Gap = gapAfter(Nowhere);
  for (const Placed &Each : Debug) {
    if (int Anchor = Anchors.find_last_in(std::exchange(Passed, Each.Gap), Each.Gap); Anchor >= 0)
      Gap = gapAfter(Anchor);
    unsigned Usual = std::min(std::max(Gap, New.FirstGap), New.LastGap);
    if (!Each.MI->isDebugValueLike()) {
      New.Debug.push_back(settle(Each, Usual, New.FirstGap));
      if (New.Debug.back().Gap > Usual)
        DelayedPhis[Each.MI->getOperand(1).getImm()] = New.Debug.back().Gap;
      continue;
    }
    for (const MachineOperand &MO : Each.MI->debug_operands())
      if (!DelayedPhis.empty() && MO.isDbgInstrRef())
        Usual = std::max(Usual, DelayedPhis.lookup(Parked.resolve(MO.getInstrRefInstrIndex(),
                                                                  MO.getInstrRefOpIndex())));
    DebugVariable Variable(Each.MI->getDebugVariable(), std::nullopt,
                           Each.MI->getDebugLoc()->getInlinedAt());
    unsigned &Floor = Floors.try_emplace(Variable, std::max(Start, New.FirstGap)).first->second;
    Placed Now = settle({Each.Gap, renumbered(Each.MI)}, std::max(Usual, Floor), Floor);
    Now.Gap = Floor = std::min(Now.Gap, New.LastGap);
    New.Debug.push_back(Now);
  }
  if (Anchors.any())
    New.Reached = Image[Anchors.find_last()] + 1;
}

/// `MI` with its references to merged instructions naming those that run for them.
MachineInstr *Alignment::renumbered(MachineInstr *MI) const {
  for (unsigned Index = 0; !Twins.empty() && Index < MI->getNumOperands(); ++Index) {
    const MachineOperand &MO = MI->getOperand(Index);
    if (MachineInstr *Twin =
            MO.isDbgInstrRef() ? Twins.lookup(MO.getInstrRefInstrIndex()) : nullptr) {
      MI = Parked.MF.CloneMachineInstr(MI);
      MI->getOperand(Index).setInstrRefInstrIndex(Twin->getDebugInstrNum());
    }
  }
  return MI;
}

static bool isNewPrologue(const MachineInstr &MI) {
  return isNew(&MI) && (MI.getFlag(MachineInstr::FrameSetup) || MI.isCFIInstruction());
}

/// The gap nearest to `Gap`, and from `Floor` on, in which the places that a debug instruction
/// names hold what they did. An assignment does not move across a call.
Placed Alignment::settle(Placed Was, unsigned Gap, unsigned Floor) const {
  MachineFunction &MF = Parked.MF;
  MachineInstr *MI = Was.MI;
  unsigned First = Floor;
  SmallVector<Holder, 2> Holders;
  for (const auto &[Index, MO] : enumerate(Was.MI->operands())) {
    // A stack address means nothing until the prologue has run.
    while (MO.isFI() && Gap < New.LastGap && isNewPrologue(*New.Code[Gap]))
      ++Gap;
    Register Place = placeOf(MO, MF);
    if (!Place || Parked.renamedPlaces())
      continue;
    std::optional<Holder> Now = holder(Place, Was.Gap);
    if (!Now)
      return {Gap, undefined(*MI, MF)};
    if (Now->first != Place) {
      MI = MF.CloneMachineInstr(MI);
      MI->getOperand(Index).setReg(Now->first);
    }
    First = std::max(First, Now->second);
    Holders.push_back(*Now);
  }
  unsigned Chosen = std::max(Gap, First);
  for (auto [Reg, Since] : Holders)
    for (unsigned At = Since; At < Chosen; ++At)
      if (overwrites(*New.Code[At], Reg))
        Chosen = At;
  auto Crossed =
      ArrayRef(New.Code).take_front(std::max(Gap, Chosen)).drop_front(std::min(Gap, Chosen));
  bool CrossesCall = any_of(Crossed, [](const MachineInstr *Each) { return Each->isCall(); });
  if (!Holders.empty() &&
      (Chosen < First || Chosen > New.LastGap || (CrossesCall && !MI->isDebugPHI())))
    return {Gap, undefined(*MI, MF)};
  return {Chosen, MI};
}

bool Alignment::wrote(unsigned At, Register Reg) const {
  const Writes &Written = Old.Written[At];
  auto Overlaps = [&](auto Each) {
    return Reg.isStack() || Each.second.isStack() ? Each.second == Reg
                                                  : TRI.regsOverlap(Each.second, Reg);
  };
  return any_of(Written.Operands, Overlaps) ||
         (Written.Mask && !Reg.isStack() && MachineOperand::clobbersPhysReg(Written.Mask, Reg));
}

/// The part of `To` that `Part` is of `Whole`.
static Register samePart(Register Part, Register Whole, Register To,
                         const TargetRegisterInfo &TRI) {
  if (Part.isStack() || Whole.isStack())
    return Register();
  if (Part == Whole)
    return To;
  unsigned Index = TRI.getSubRegIndex(Whole, Part);
  return Index ? Register(TRI.getSubReg(To, Index)) : Register();
}

/// Where the value is now that `Reg` held in a gap of the old block.
std::optional<Alignment::Holder> Alignment::holder(Register Reg, unsigned OldGap) const {
  for (unsigned At = OldGap; At-- > From;) {
    if (!wrote(At, Reg))
      continue;
    if (auto Now = writtenBy(At, Reg))
      return Now;
    // Of the writers that are gone, only a copy leaves its value behind.
    const Writes &Copy = Old.Written[At];
    Reg = Copy.CopiedTo.isPhysical() ? samePart(Reg, Copy.CopiedTo, Copy.CopiedFrom, TRI)
                                     : Register();
    if (!Reg)
      return std::nullopt;
  }
  return incoming(Reg);
}

/// Where the value is now with which `Reg` entered the old block.
std::optional<Alignment::Holder> Alignment::incoming(Register Reg) const {
  auto Overlaps = [&](MCRegister Other) { return TRI.regsOverlap(Other, Reg); };
  if (Reg.isStack() || Old.MBB != &New.MBB || From || Start || none_of(Old.LiveIns, Overlaps) ||
      any_of(New.MBB.liveins_dbg(), [&](const auto &Each) { return Overlaps(Each.PhysReg); }))
    return Holder(Reg, Start);
  // It no longer enters, so its writer has been sunk: to here, or further.
  const auto Writer = find_if(New.Code, [&](auto *MI) { return MI->modifiesRegister(Reg, &TRI); });
  if (Writer == New.Code.end() || isNew(*Writer) || is_contained(Old.Code, *Writer))
    return std::nullopt;
  return Holder(Reg, Writer - New.Code.begin() + 1);
}

/// Where the value is now that the old instruction `Writer` left in `Reg`, if it is still computed.
std::optional<Alignment::Holder> Alignment::writtenBy(unsigned Writer, Register Reg) const {
  if (Image[Writer] != Nowhere && !Parked.wasErased(Old.Code[Writer])) {
    const MachineInstr &MI = *New.Code[Image[Writer]];
    if (overwrites(MI, Reg))
      return Holder(Reg, Image[Writer] + 1);
    for (auto [Index, Whole] : Old.Written[Writer].Operands) {
      const MachineOperand *MO = Index < MI.getNumOperands() ? &MI.getOperand(Index) : nullptr;
      if (MO && MO->isReg() && MO->isDef() && MO->getReg().isPhysical())
        if (Register Renamed = samePart(Reg, Whole, MO->getReg(), TRI))
          return Holder(Renamed, Image[Writer] + 1);
    }
    return std::nullopt;
  }
  if (Image[Writer] != Nowhere && !isNew(New.Code[Image[Writer]]))
    return Holder(Reg, Image[Writer] + 1);
  if (!Parked.wasErased(Old.Code[Writer]))
    return std::nullopt;
  std::optional<unsigned> At = replacement(Writer, Reg);
  if (!At)
    At = pairing(Reg);
  if (!At || renames(*New.Code[*At]))
    return std::nullopt;
  return Holder(Reg, *At + 1);
}

/// The last new instruction that writes `Reg` between the neighbours of the erased `Writer`.
std::optional<unsigned> Alignment::replacement(unsigned Writer, Register Reg) const {
  int Previous = Anchors.find_last_in(From, Writer), Next = Anchors.find_next(Writer);
  for (unsigned At = Writer + 1; At < (Next < 0 ? Old.Code.size() : Next); ++At)
    if (wrote(At, Reg))
      return std::nullopt;
  unsigned Begin = Previous < 0 ? Start : gapAfter(Previous);
  for (unsigned At = Next < 0 ? New.Code.size() : Image[Next]; At-- > Begin;)
    if (isNew(New.Code[At]) && !New.Code[At]->getFlag(MachineInstr::FrameDestroy) &&
        overwrites(*New.Code[At], Reg))
      return At;
  return std::nullopt;
}

/// The paired load or store that took over from the only erased instruction that wrote `Reg`.
std::optional<unsigned> Alignment::pairing(Register Reg) const {
  auto Lost = [&](unsigned At) { return Parked.wasErased(Old.Code[At]) && wrote(At, Reg); };
  auto Pairs = [&](const MachineInstr *MI) {
    return isNew(MI) && MI->getNumMemOperands() > 1 && overwrites(*MI, Reg);
  };
  if (count_if(seq<unsigned>(Old.Code.size()), Lost) != 1 || count_if(New.Code, Pairs) != 1)
    return std::nullopt;
  return find_if(New.Code, Pairs) - New.Code.begin();
}

/// Whether a paired load has a result in a register that no erased instruction wrote. To make the
/// pair, LLVM then renamed one of two loads of the same register, and it is unknown which.
bool Alignment::renames(const MachineInstr &Pair) const {
  auto IsFresh = [&](const MachineOperand &MO) {
    return none_of(seq<unsigned>(Old.Code.size()), [&](unsigned At) {
      return Parked.wasErased(Old.Code[At]) && wrote(At, MO.getReg());
    });
  };
  return Pair.getNumMemOperands() > 1 && any_of(Pair.defs(), IsFresh);
}

} // namespace mirpipe::parked

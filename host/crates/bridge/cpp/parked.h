// A function's debug instructions while they are out of LLVM's sight. See docs/same-code.md.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/LegacyPassManager.h>

namespace mirpipe {

/// Keeps the debug instructions away from each pass that `Config` adds after selection.
void hideDebugInstructions(llvm::legacy::PassManagerBase &Passes, llvm::TargetPassConfig &Config,
                           bool (*AppliesTo)(const llvm::MachineFunction &));

namespace parked {

/// Debug instructions that are in no block. They may be shared, so a change makes a copy.
using Run = llvm::SmallVector<llvm::MachineInstr *, 2>;

/// A debug instruction, and how many instructions of its block come before it.
struct Placed {
  unsigned Gap;
  llvm::MachineInstr *MI;
  bool operator==(const Placed &Other) const { return Gap == Other.Gap && MI == Other.MI; }
};
using Placement = std::vector<Placed>;

/// The physical registers and stack slots that an instruction wrote.
struct Writes {
  llvm::SmallVector<std::pair<unsigned, llvm::Register>, 2> Operands;
  const uint32_t *Mask = nullptr;
  llvm::Register CopiedTo, CopiedFrom;
};

/// A block as the last pass left it.
struct Block {
  llvm::MachineBasicBlock *MBB;
  std::vector<llvm::MachineInstr *> Code;
  Placement Debug;
  llvm::SmallVector<llvm::MachineBasicBlock *, 2> Successors;
  /// The next three are kept only if a debug instruction here names a place.
  std::vector<Writes> Written;
  llvm::SmallVector<llvm::MCRegister, 0> LiveIns;
  size_t RegisterDigest = 0;
};

/// What an instruction is recognised by once it has been copied, merged or replaced.
struct Traits {
  Traits() = default;
  explicit Traits(const llvm::MachineInstr &MI);
  /// Equal for an instruction and its copies, whatever their virtual registers.
  size_t Shape = 0;
  const llvm::DILocation *Location = nullptr;
  unsigned Number = 0;
  bool IsCall = false;
  /// False for branches, PHIs and markers, which passes add and drop as they rearrange blocks.
  bool Counts = true;
};

/// Whether `MI` is more than a branch, a PHI or a marker.
bool counts(const llvm::MachineInstr &MI);
/// Whether the last pass made `MI`.
bool isNew(const llvm::MachineInstr *MI);
bool namesVirtualRegister(const llvm::MachineInstr &MI);
/// The place whose contents an operand names: a register that the allocator may hand out, or a
/// spill slot as a stack-slot `Register`. None for any other operand.
llvm::Register placeOf(const llvm::MachineOperand &MO, const llvm::MachineFunction &MF);
bool overwrites(const llvm::MachineInstr &MI, llvm::Register Place);
/// A copy of a `DBG_VALUE`, `DBG_INSTR_REF` or `DBG_PHI` that names no value; null for a label.
llvm::MachineInstr *undefined(const llvm::MachineInstr &MI, llvm::MachineFunction &MF);

/// Takes the debug instructions out of a function, and follows the code until they return.
class Function final : llvm::MachineFunction::Delegate {
public:
  explicit Function(llvm::MachineFunction &MF);
  /// Must follow each pass.
  void catchUp();
  /// Must be the last call. With `HasFrame`, a stack object becomes a base register and an offset.
  void putBack(bool HasFrame);

  /// Before a pass that makes itself the function's delegate, and so erases without notice.
  void lendDelegate();
  /// Before and after a pass that merges stack objects.
  void watchSlots();
  void followSlots();

  /// Whether the pass erased the instruction that had this address before it.
  bool wasErased(const llvm::MachineInstr *Old) const { return Erased.contains(Old); }
  Traits traitsOf(const llvm::MachineInstr *Old) const;
  /// The block that had this address before the pass.
  const Block &before(const llvm::MachineBasicBlock *Old) const { return *Blocks.at(Old); }
  /// What a block of the function was before the pass, unless the pass made it.
  const Block *earlier(const llvm::MachineBasicBlock &Now) const;
  /// Whether `Now` leads to the very blocks that `Old` did.
  bool keepsSuccessors(const Block &Old, const llvm::MachineBasicBlock &Now) const;
  bool isUnchanged(const Block &Old) const { return Unchanged.contains(&Old); }
  /// The number that a reference to operand `Operand` of `Number` leads to, past substitutions.
  unsigned resolve(unsigned Number, unsigned Operand) const;
  /// Whether the pass renamed all registers or slots, to the names that the debug instructions use.
  bool renamedPlaces() const {
    return MergedSlots || (HadVirtualRegisters && !MF.getRegInfo().getNumVirtRegs());
  }

  llvm::MachineFunction &MF;

private:
  void MF_HandleInsertion(llvm::MachineInstr &) override {}
  void MF_HandleRemoval(llvm::MachineInstr &MI) override { Removed.try_emplace(&MI, MI); }
  std::unique_ptr<Block> record(llvm::MachineBasicBlock &MBB, Placement Debug) const;
  bool matches(const Block &Old) const;
  void findErased();

  llvm::DenseMap<const llvm::MachineBasicBlock *, std::unique_ptr<Block>> Blocks;
  llvm::DenseMap<const llvm::MachineInstr *, Traits> Removed;
  llvm::DenseSet<const llvm::MachineInstr *> Erased;
  llvm::DenseSet<const Block *> Unchanged;
  /// The operands of code that name stack objects: object, instruction and operand.
  std::vector<std::tuple<int, llvm::MachineInstr *, unsigned>> SlotUses;
  /// The first `Indexed` substitutions of the function, by source.
  mutable llvm::DenseMap<std::pair<unsigned, unsigned>, std::pair<unsigned, unsigned>> Substituted;
  mutable size_t Indexed = 0;
  bool HadVirtualRegisters = false, MergedSlots = false;
};

/// The code of a block after a pass, and the debug instructions found for it along one path.
struct Path {
  explicit Path(llvm::MachineBasicBlock &MBB);

  llvm::MachineBasicBlock &MBB;
  std::vector<llvm::MachineInstr *> Code;
  llvm::DenseMap<const llvm::MachineInstr *, unsigned> Index;
  /// The first and last gaps that may hold debug instructions.
  unsigned FirstGap = 0, LastGap = 0;
  /// How much of the code has been accounted for.
  unsigned Reached = 0;
  Placement Debug;
};

// alignment.cpp
/// Which instruction of a new block each instruction of an old one has become.
class Alignment {
public:
  /// Aligns `Old` from its instruction `From` with what `New` has not yet accounted for.
  Alignment(const Function &Parked, const Block &Old, unsigned From, Path &New);
  /// The old instruction after the last one that was found.
  unsigned end() const { return End; }
  /// Adds `Debug`, which is part of the old block's, to the path, and moves the path on.
  void carry(llvm::ArrayRef<Placed> Debug);

private:
  static constexpr unsigned Nowhere = ~0U;
  /// A place, and the first gap in which it holds a value.
  using Holder = std::pair<llvm::Register, unsigned>;

  void findSurvivors();
  void findStandIns(unsigned OldBegin, unsigned OldEnd, unsigned NewBegin, unsigned NewEnd);
  unsigned gapAfter(unsigned Anchor) const;
  Placed settle(Placed Old, unsigned Gap, unsigned Floor) const;
  llvm::MachineInstr *renumbered(llvm::MachineInstr *MI) const;
  bool wrote(unsigned At, llvm::Register Reg) const;
  std::optional<Holder> holder(llvm::Register Reg, unsigned OldGap) const;
  std::optional<Holder> incoming(llvm::Register Reg) const;
  std::optional<unsigned> replacement(unsigned Writer, llvm::Register Reg) const;
  std::optional<unsigned> pairing(llvm::Register Reg) const;
  bool renames(const llvm::MachineInstr &Pair) const;
  std::optional<Holder> writtenBy(unsigned Writer, llvm::Register Reg) const;

  const Function &Parked;
  const llvm::TargetRegisterInfo &TRI;
  const Block &Old;
  Path &New;
  unsigned From, End, Start;
  /// By old instruction, where it or its stand-in is now.
  std::vector<unsigned> Image;
  /// By old instruction, whether it kept its order with the others that did.
  llvm::BitVector Anchors;
  /// The number of each erased instruction for which an identical one runs, and that one.
  llvm::SmallDenseMap<unsigned, llvm::MachineInstr *> Twins;
};

// paths.cpp
/// The debug instructions of each block that the last pass made or affected.
llvm::DenseMap<const llvm::MachineBasicBlock *, Placement> followPaths(const Function &Parked);

// agreement.cpp
/// What holds on all the `Paths` through one block. A variable that differs becomes undefined.
Placement agreement(llvm::ArrayRef<Placement> Paths, llvm::MachineFunction &MF);

/// Takes from the start of a path through `MBB` what could as well stand just before the block.
Placement takeLeading(Placement &Debug, const llvm::MachineBasicBlock &MBB);

} // namespace parked
} // namespace mirpipe

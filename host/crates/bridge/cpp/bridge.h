// The bridge encodes a function for the host and applies its edits. It chooses no location.
#pragma once

#include "outlined.h"
#include "tables.h"
#include "wire.h"

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/SlotIndexes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/VirtRegMap.h>
#include <llvm/IR/LegacyPassManager.h>

namespace mirpipe {

/// How the name of each helper variable starts. Such a variable must get no DIE.
constexpr llvm::StringLiteral HelperPrefix = "mirpipe.helper:";

enum class InstKind : uint8_t { Code, Value, Label, Phi };
enum class DebugForm : uint8_t { Direct, Indirect, List, InstrRef };
enum class DebugOperand : uint8_t { Undef, Reg, Imm, Constant, Slot, Symbol, Ref };

/// Whether an instruction has an address that the host can name.
inline bool emitsCode(const llvm::MachineInstr &MI) {
  return !MI.isMetaInstruction() && !MI.isBundle();
}

/// A function at one stage, with its parts numbered as the host numbers them.
struct Snapshot {
  Snapshot(llvm::MachineFunction &MF, Tables &Names);

  Id block(const llvm::MachineBasicBlock &MBB) const { return BlockIds[MBB.getNumber()]; }
  llvm::ArrayRef<llvm::MachineInstr *> instructions(const llvm::MachineBasicBlock &MBB) const {
    return {Instructions.data() + Starts[block(MBB)], Instructions.data() + Starts[block(MBB) + 1]};
  }
  /// `None` for an index that the frame lacks.
  Id slot(int FrameIndex) const;

  llvm::MachineFunction &MF;
  Tables &Names;
  std::vector<llvm::MachineBasicBlock *> Blocks;
  std::vector<llvm::MachineInstr *> Instructions;

private:
  std::vector<Id> BlockIds;
  /// By block, its first instruction; then their number.
  std::vector<Id> Starts{0};
};

// code.cpp
void writeRegister(Writer &Out, llvm::Register Reg);
void writeConstant(Writer &Out, const llvm::APInt &Bits, bool IsFloat);
void writeExpression(Writer &Out, const llvm::DIExpression *Expression);
void writeBlocks(Writer &Out, const Snapshot &Function);

// function.cpp
void writeRegisterNames(Writer &Out, const llvm::TargetRegisterInfo &TRI);
void writeFunction(Writer &Out, const Snapshot &Function, Stage At);

// source.cpp
void writeSource(Writer &Out, const Snapshot &Function);

// allocation.cpp
/// Slot indexes, each with the number that it had when it was sent.
using SentPositions = std::vector<std::pair<llvm::SlotIndex, unsigned>>;
SentPositions writePositions(Writer &Out, const Snapshot &Function, llvm::SlotIndexes &Indexes);
void writePhiTable(Writer &Out, const Snapshot &Function);
void writeAllocation(Writer &Out, const Snapshot &Function, llvm::VirtRegMap &Map,
                     llvm::SlotIndexes &Indexes, const SentPositions &Before);

// edits.cpp
void applyEdits(Reader &In, const Snapshot &Function);
void removeDebugInstructions(const Snapshot &Function);

// markers.cpp
/// Leaves LLVM only what makes it emit each DIE. Variable `i` gets the marker `First + i`.
void leaveMarkers(const Snapshot &Function, uint64_t First);
/// Deletes the debug instructions of the helper variables, where LLVM writes the locations.
void removeHelpers(const Snapshot &Function);

// layout.cpp
/// What is known of the functions of one module as they are printed.
struct Printing;
/// Makes a printer that has not started report addresses.
std::shared_ptr<Printing> watchPrinter(llvm::AsmPrinter &Printer);
/// Asks for the addresses of the function that is printed next, and of its globals.
void expectFunction(Printing &State, const Snapshot &Function, StandIns Outlined);
/// Only after the object has been written.
void writeLayout(Writer &Out, const Printing &State);

} // namespace mirpipe

// A function's IR, as the host sees it.
#pragma once

#include "bridge.h"

#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/Instruction.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/IR/ValueMap.h>

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace mirpipe {

/// The name of the variable of each shadow record.
constexpr llvm::StringLiteral ShadowName = "mirpipe.shadow";

enum class SourceValue : uint8_t { Instruction, Parameter, Constant, Global, Undef, Other };
enum class SourceRecord : uint8_t { Value, Declare, Assign, Label, Shadow };

/// Encodes one function, and numbers its parts as the host will.
class SourceWriter {
public:
  /// Before selection, `Unnamed` is the numbering behind `Names`, and grows as needed.
  SourceWriter(Writer &Out, Tables &Names, llvm::Function &F, GlobalNumbers *Unnamed);

  void function();
  void value(const llvm::Value *Of);

  std::vector<llvm::Instruction *> Instructions;
  std::vector<llvm::DbgRecord *> Records;

  // What else is known, to be set before `function`.
  llvm::DenseMap<const llvm::Value *, Id> Slots, Origins;
  llvm::DenseMap<const llvm::BasicBlock *, llvm::SmallVector<Id, 1>> Selected;

private:
  bool isBeforeSelection() const { return Unnamed != nullptr; }
  uint64_t width(llvm::Type *Of) const;
  void instruction(llvm::Instruction &I);
  Id opcode(const llvm::Instruction &I);
  void addressing(const llvm::Instruction &I);
  void blocks(const llvm::Instruction &I);
  void memory(const llvm::Instruction &I);
  void record(llvm::DbgRecord &Each);
  void assignment(const llvm::DbgVariableRecord &Record);
  template <typename Range> void values(const Range &All);
  bool constant(const llvm::Value &Of, unsigned Bits);

  Writer &Out;
  Tables &Names;
  llvm::Function &F;
  GlobalNumbers *Unnamed;
  const llvm::DataLayout &Layout;
  /// Of instructions and of blocks.
  llvm::DenseMap<const llvm::Value *, unsigned> Numbers;
  llvm::DenseMap<unsigned, Id> Opcodes;
};

/// What the ids of a function meant at an IR stage whose facts the host has kept.
struct Capture {
  /// The host's number for the facts.
  unsigned Number;
  Stage At;
  const llvm::DISubprogram *Subprogram;
  std::vector<Tables::Entity<llvm::DILocalVariable>> Variables;
  std::vector<llvm::WeakTrackingVH> Globals;
  /// At `optimised`, each instruction and the location that it had.
  std::vector<std::pair<llvm::WeakVH, const llvm::DILocation *>> Instructions;
};

/// The captures of one module.
class Captures {
public:
  /// Notes that `Subprogram` has been through a stage, and left `Kept`, which may be null.
  void set(const llvm::DISubprogram *Subprogram, std::unique_ptr<Capture> Kept);
  bool hasSeen(const llvm::DISubprogram *Subprogram) const { return All.contains(Subprogram); }
  /// Sets the origins of the instructions of `F`, which `Source` is about to encode.
  void findOrigins(const llvm::Function &F, SourceWriter &Source) const;
  /// Writes what the stage `From` captured of `F`, and of what was inlined into it.
  void write(Writer &Out, const llvm::Function &F, Tables &Names, SourceWriter &Source,
             Stage From) const;
  void forgetOptimised(const llvm::Function &F) { Optimised.erase(F.getSubprogram()); }

private:
  const Capture *find(const llvm::DISubprogram *Subprogram) const;

  /// Those of the stage `source`, and the same by name, for a function that was cloned since.
  llvm::DenseMap<const llvm::DISubprogram *, std::unique_ptr<Capture>> All;
  llvm::StringMap<const llvm::DISubprogram *> ByName;
  llvm::DenseMap<const llvm::DISubprogram *, std::unique_ptr<Capture>> Optimised;
};

// records.cpp
/// Applies the host's answer to the function that `Source` has encoded.
void editRecords(Reader &In, llvm::Function &F, const Tables &Names, const SourceWriter &Source);
/// Gives each variable record a distinct copy of its location. Selection hands the location on to
/// the debug instructions that it makes of the record, which thereby name their origin.
void distinguishRecords(llvm::Function &F);

// stages.cpp
void addSourceStage(llvm::PassBuilder &Builder);
void addStagesBeforeSelection(llvm::legacy::PassManagerBase &Passes,
                              llvm::TargetPassConfig &Config);

} // namespace mirpipe

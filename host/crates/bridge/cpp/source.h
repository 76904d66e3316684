// A function's IR, as the host sees it.
#pragma once

#include "bridge.h"

#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/Instruction.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/IR/ValueMap.h>

#include <map>

namespace llvm {
class PassBuilder;
class PassInstrumentationCallbacks;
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

/// What passes published about a function at an IR stage, and what its ids meant there.
struct Capture {
  Stage At = Stage::Source;
  /// Each fact's name, and then its bytes.
  std::vector<std::string> Facts;
  /// At `source`, a variable that is not the function's own is null.
  std::vector<Tables::Entity<llvm::DILocalVariable>> Variables;
  std::vector<llvm::WeakTrackingVH> Globals;
  /// At `optimised`, each instruction and the location that it had.
  std::vector<std::pair<llvm::WeakVH, const llvm::DILocation *>> Instructions;
};

/// Which of the optimiser's passes took the value from each shadow.
class Culprits {
public:
  /// A subprogram, and the line and column of the call that it was inlined at.
  using Copy = std::tuple<const llvm::DISubprogram *, unsigned, unsigned>;

  /// Puts the shadows that `F` has lost since the last count down to `Pass`.
  void count(const llvm::Function &F, llvm::StringRef Pass);
  void write(Writer &Out, const llvm::DISubprogram *Subprogram, const llvm::DILocation *Call) const;

private:
  using Counts = llvm::DenseMap<std::pair<Copy, unsigned>, unsigned>;
  using Passes = std::map<unsigned, std::string>;

  /// By function and shadow, how many of its records have a value.
  llvm::DenseMap<const llvm::DISubprogram *, Counts> Valued;
  llvm::DenseMap<Copy, Passes> Blamed;
};

/// The captures of one module.
class Captures {
public:
  void set(const llvm::DISubprogram *Subprogram, std::unique_ptr<Capture> Kept);
  /// What the stage `source` left, in this compile or in the one that wrote the bitcode.
  const Capture *find(const llvm::DISubprogram *Subprogram, const llvm::Module &M);
  /// Sets the origins of the instructions of `F`, which `Source` is about to encode.
  void findOrigins(const llvm::Function &F, SourceWriter &Source) const;
  /// Writes what the stage `From` captured of `F`, and of what was inlined into it.
  void write(Writer &Out, const llvm::Function &F, Tables &Names, SourceWriter &Source, Stage From);
  void forgetOptimised(const llvm::Function &F) { Optimised.erase(F.getSubprogram()); }
  /// Puts those of `source` into the module, which is about to be written as bitcode.
  void store(const llvm::Module &M);

  Culprits Lost;

private:
  /// Those of the stage `source`, and the same by name, for a function that was cloned since.
  llvm::DenseMap<const llvm::DISubprogram *, std::unique_ptr<Capture>> All;
  llvm::StringMap<const llvm::DISubprogram *> ByName;
  llvm::DenseMap<const llvm::DISubprogram *, std::unique_ptr<Capture>> Optimised;
};

// bitcode.cpp
void putInBitcode(const Capture &Kept, const llvm::DISubprogram &Subprogram, const llvm::Module &M);
std::unique_ptr<Capture> takeFromBitcode(const llvm::DISubprogram &Subprogram,
                                         const llvm::Module &M);

// culprits.cpp
void watchForCulprits(llvm::PassInstrumentationCallbacks &Callbacks);

// dropped.cpp
void watchForDroppedShadows(llvm::PassInstrumentationCallbacks &Callbacks);

// speculated.cpp
void watchForJoinedBranches(llvm::PassInstrumentationCallbacks &Callbacks);

// sunk.cpp
void watchForSunkCode(llvm::PassInstrumentationCallbacks &Callbacks);

// hoisted.cpp
void watchForHoistedCopies(llvm::PassInstrumentationCallbacks &Callbacks);

// twins.cpp
void watchForMergedTwins(llvm::PassInstrumentationCallbacks &Callbacks);

// bypassed.cpp
void watchForBypassedSums(llvm::PassInstrumentationCallbacks &Callbacks);

// combined.cpp
void watchInstCombine(llvm::PassInstrumentationCallbacks &Callbacks);

// unrolled.cpp
void watchForCopiedLoops(llvm::PassInstrumentationCallbacks &Callbacks);

// coroutines.cpp
/// Has `Prove` settle the shadows of each coroutine that is about to be split.
void watchCoroutines(llvm::PassInstrumentationCallbacks &Callbacks,
                     void (*Prove)(llvm::Function &));
/// The name of the coroutine that a function was cut from, or else its own.
llvm::StringRef coroutineOf(llvm::StringRef Part);

// records.cpp
/// Applies the host's answer to the function that `Source` has encoded, and removes records only if
/// it `MayRemove`.
void editRecords(Reader &In, llvm::Function &F, const Tables &Names, const SourceWriter &Source,
                 bool MayRemove);
/// Gives each variable record a distinct copy of its location. Selection hands the location on to
/// the debug instructions that it makes of the record, which thereby name their origin.
void distinguishRecords(llvm::Function &F);

// stages.cpp
void addSourceStage(llvm::PassBuilder &Builder);
void addStagesBeforeSelection(llvm::legacy::PassManagerBase &Passes,
                              llvm::TargetPassConfig &Config);

} // namespace mirpipe

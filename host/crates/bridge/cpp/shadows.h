// The shadow records, as the optimiser carries them along.
#pragma once

#include "session.h"

#include <llvm/ADT/Any.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/IR/PassManager.h>

namespace mirpipe {

/// A shadow's variable, and the call that its function was inlined at.
using Shadow = std::pair<llvm::DILocalVariable *, const llvm::DILocation *>;

inline bool isShadow(const llvm::DbgVariableRecord &Record) {
  return Record.getVariable()->getName() == ShadowName;
}

inline Shadow shadowOf(const llvm::DbgVariableRecord &Record) {
  return {Record.getVariable(), Record.getDebugLoc().getInlinedAt()};
}

/// Finds a record again after a pass, which may have freed it and given its address to another.
using Identity = std::pair<const llvm::DbgVariableRecord *, Shadow>;

inline Identity identityOf(const llvm::DbgVariableRecord &Record) {
  return {&Record, shadowOf(Record)};
}

/// Visits those that stand just before `I`.
template <typename Visit> void forEachShadow(const llvm::Instruction &I, const Visit &Each) {
  for (llvm::DbgVariableRecord &Record : llvm::filterDbgVars(I.getDbgRecordRange()))
    if (isShadow(Record))
      Each(Record);
}

template <typename Visit> void forEachShadow(const llvm::Function &F, const Visit &Each) {
  for (const llvm::Instruction &I : llvm::instructions(F))
    forEachShadow(I, Each);
}

/// Visits the records of the variables that have left memory too.
template <typename Visit> void forEachValue(const llvm::Function &F, const Visit &Each) {
  for (const llvm::Instruction &I : llvm::instructions(F))
    llvm::for_each(llvm::filterDbgVars(I.getDbgRecordRange()), Each);
}

/// Each with the location of one of its records.
using Shadows = llvm::MapVector<Shadow, const llvm::DILocation *>;

/// Those whose records do not all say the same.
inline Shadows changingShadows(const llvm::Function &F) {
  using Statement = std::pair<const llvm::Metadata *, const llvm::DIExpression *>;
  llvm::DenseMap<Shadow, Statement> First;
  Shadows Changing;
  forEachShadow(F, [&](const llvm::DbgVariableRecord &Record) {
    Statement Said(Record.getRawLocation(), Record.getExpression());
    if (auto Known = First.try_emplace(shadowOf(Record), Said).first; Known->second != Said)
      Changing.try_emplace(Known->first, Record.getDebugLoc().get());
  });
  return Changing;
}

/// A new record that ends a shadow.
inline llvm::DbgVariableRecord *endOf(Shadow Of, const llvm::DILocation *Location) {
  llvm::LLVMContext &Context = Location->getContext();
  auto *Nothing = llvm::PoisonValue::get(llvm::Type::getInt1Ty(Context));
  return new llvm::DbgVariableRecord(llvm::ValueAsMetadata::get(Nothing), Of.first,
                                     llvm::DIExpression::get(Context, {}), Location);
}

/// Whether a debugger may stop at `I` wherever it is moved to.
inline bool isEffect(const llvm::Instruction &I) {
  return I.mayHaveSideEffects() && !I.isEHPad() && !I.isLifetimeStartOrEnd();
}

/// Tells the host that the shadows around `I` are not those of its line. The flag of implicit code
/// serves, since clang sets it nowhere, copies inherit it, and DWARF has no trace of it.
inline void markAsDisplaced(llvm::Instruction &I) {
  const llvm::DILocation *At = I.getDebugLoc();
  I.setDebugLoc(llvm::DILocation::get(I.getContext(), At->getLine(), At->getColumn(),
                                      At->getScope(), At->getInlinedAt(), /*ImplicitCode=*/true,
                                      At->getAtomGroup(), At->getAtomRank()));
}

/// Whether the function may have shadows. One that the host does not serve must be left alone.
inline bool isWatched(const llvm::Function &F) {
  return hasVariables(F) && Session::of(*F.getParent()).wants(Stage::Source);
}

/// The function that a pass runs on, if it is one and is watched.
inline llvm::Function *describedFunction(const llvm::Any &Unit) {
  const auto *const *F = llvm::any_cast<const llvm::Function *>(&Unit);
  return F && isWatched(**F) ? const_cast<llvm::Function *>(*F) : nullptr;
}

/// Calls `Finish` after each pass, even one that has deleted what it ran on.
inline void afterEachPass(llvm::PassInstrumentationCallbacks &Callbacks,
                          const std::function<void()> &Finish) {
  Callbacks.registerAfterPassCallback([=](auto &&...) { Finish(); });
  Callbacks.registerAfterPassInvalidatedCallback([=](auto &&...) { Finish(); });
}

/// Makes a `Note` of a function before each of `Passes`, and has it `mend` what that pass changes.
template <typename Note>
void compareAround(llvm::PassInstrumentationCallbacks &Callbacks,
                   const llvm::SmallVector<llvm::StringRef, 3> &Passes) {
  auto Before = std::make_shared<std::optional<Note>>();
  Callbacks.registerBeforeNonSkippedPassCallback([=](llvm::StringRef Pass, const llvm::Any &Unit) {
    if (llvm::Function *F = is_contained(Passes, Pass) ? describedFunction(Unit) : nullptr)
      Before->emplace(*F);
  });
  Callbacks.registerAfterPassCallback(
      [=](llvm::StringRef Pass, const llvm::Any &Unit, const llvm::PreservedAnalyses &Kept) {
        // SimplifyCFG reports no change where it has moved only records.
        if (*Before && (!Kept.areAllPreserved() || Pass == "SimplifyCFGPass"))
          (*Before)->mend(*describedFunction(Unit));
        Before->reset();
      });
}

} // namespace mirpipe

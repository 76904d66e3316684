// The shadow records, as the optimiser carries them along.
#pragma once

#include "session.h"

#include <llvm/ADT/Any.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/InstIterator.h>

namespace mirpipe {

/// A shadow's variable, and the call that its function was inlined at.
using Shadow = std::pair<llvm::DILocalVariable *, const llvm::DILocation *>;

inline bool isShadow(const llvm::DbgVariableRecord &Record) {
  return Record.getVariable()->getName() == ShadowName;
}

inline Shadow shadowOf(const llvm::DbgVariableRecord &Record) {
  return {Record.getVariable(), Record.getDebugLoc().getInlinedAt()};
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

/// The function that a pass runs on, if it is one and has variables.
inline llvm::Function *describedFunction(const llvm::Any &Unit) {
  const auto *const *F = llvm::any_cast<const llvm::Function *>(&Unit);
  return F && hasVariables(**F) ? const_cast<llvm::Function *>(*F) : nullptr;
}

} // namespace mirpipe

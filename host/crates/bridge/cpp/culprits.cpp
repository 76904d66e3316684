// Notes which of the optimiser's passes takes the value from each shadow record.
#include "shadows.h"

#include <llvm/Analysis/LazyCallGraph.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/PassInstrumentation.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// Inlining the caller makes a call's location anew, so only its line and column tell copies apart.
Culprits::Copy copyAt(const DISubprogram *Subprogram, const DILocation *Call) {
  return {Subprogram, Call ? Call->getLine() : 0, Call ? Call->getColumn() : 0};
}

SmallVector<const Function *, 1> functionsOf(const Any &Unit) {
  if (const auto *const *F = any_cast<const Function *>(&Unit))
    return {*F};
  if (const auto *const *L = any_cast<const Loop *>(&Unit))
    return {(*L)->getHeader()->getParent()};
  SmallVector<const Function *, 1> All;
  if (const auto *const *M = any_cast<const Module *>(&Unit))
    append_range(All, make_pointer_range(**M));
  if (const auto *const *Group = any_cast<const LazyCallGraph::SCC *>(&Unit))
    for (const LazyCallGraph::Node &Each : **Group)
      All.push_back(&Each.getFunction());
  return All;
}

} // namespace

void Culprits::count(const Function &F, StringRef Pass) {
  Counts Now;
  forEachShadow(F, [&](const DbgVariableRecord &Record) {
    auto [Variable, Call] = shadowOf(Record);
    if (!Record.isKillLocation())
      ++Now[{copyAt(Variable->getScope()->getSubprogram(), Call), Variable->getLine()}];
  });
  for (auto [Shadow, Before] : std::exchange(Valued[F.getSubprogram()], Now))
    if (unsigned Left = Now.lookup(Shadow); Left == 0)
      Blamed[Shadow.first][Shadow.second] = Pass;
    else if (Left < Before)
      Blamed[Shadow.first].try_emplace(Shadow.second, Pass);
}

void Culprits::write(Writer &Out, const DISubprogram *Subprogram, const DILocation *Call) const {
  // What was lost before the function was inlined comes first, since it is lost in each copy.
  Passes All = Blamed.lookup(copyAt(Subprogram, nullptr));
  All.merge(Blamed.lookup(copyAt(Subprogram, Call)));
  Out.number(All.size());
  for (const auto &[Shadow, Pass] : All) {
    Out.number(Shadow);
    Out.text(Pass);
  }
}

void watchForCulprits(PassInstrumentationCallbacks &Callbacks) {
  // A pass that deletes its loop has nothing to show, so the next look is on its account.
  auto Unseen = std::make_shared<std::string>();
  Callbacks.registerAfterPassInvalidatedCallback([=](StringRef Name, const PreservedAnalyses &) {
    if (Unseen->empty())
      *Unseen = Name;
  });
  Callbacks.registerAfterPassCallback(
      [=](StringRef Name, const Any &Unit, const PreservedAnalyses &Kept) {
        // The shadows are made after SROA, even one that has changed nothing.
        if (Kept.areAllPreserved() && Name != "SROAPass" && Unseen->empty())
          return;
        std::string Pass = Unseen->empty() ? Name.str() : std::exchange(*Unseen, "");
        for (const Function *F : functionsOf(Unit))
          if (isWatched(*F))
            Session::of(*F->getParent()).Captured.Lost.count(*F, Pass);
      });
}

} // namespace mirpipe

// Tells the host which of the functions that it saw at the previous IR stage are part of this one.
#include "source.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// A subprogram, and the call that it was inlined at.
using Copy = std::pair<const DISubprogram *, const DILocation *>;

StringRef nameOf(const DISubprogram &Subprogram) {
  return Subprogram.getLinkageName().empty() ? Subprogram.getName() : Subprogram.getLinkageName();
}

SetVector<Copy> copiesIn(const Function &F) {
  SetVector<Copy> Found;
  Found.insert({F.getSubprogram(), nullptr});
  auto Add = [&](const DILocation *At) {
    while (At && Found.insert({At->getScope()->getSubprogram(), At->getInlinedAt()}))
      At = At->getInlinedAt();
  };
  for (const Instruction &I : instructions(F)) {
    Add(I.getDebugLoc());
    for (const DbgRecord &Record : I.getDbgRecordRange())
      Add(Record.getDebugLoc());
  }
  return Found;
}

/// What a variable of a captured function is in `Now`, which may be a clone of that function.
const DILocalVariable *counterpart(const DILocalVariable *Variable, const DISubprogram *Now) {
  if (!Variable || Now == Variable->getScope()->getSubprogram())
    return Variable;
  auto Old = Variable->getScope()->getSubprogram()->getRetainedNodes(),
       New = Now->getRetainedNodes();
  // The parts of a coroutine get more at the end.
  size_t Index = std::distance(Old.begin(), find(Old, Variable));
  const auto *Found = Index < New.size() ? dyn_cast<DILocalVariable>(New[Index]) : nullptr;
  bool IsSame =
      Found && Found->getName() == Variable->getName() && Found->getLine() == Variable->getLine();
  return IsSame ? Found : nullptr;
}

void writeVariables(Writer &Out, Tables &Names, const Capture &Kept, Copy Where) {
  Out.number(Kept.Variables.size());
  for (auto [Variable, Location] : Kept.Variables) {
    if (Kept.At == Stage::Source) {
      Variable = counterpart(Variable, Where.first);
      if (Variable)
        Location = DILocation::get(Variable->getContext(), 0, 0, Variable->getScope(),
                                   const_cast<DILocation *>(Where.second));
    }
    Out.id(Names.variable(Variable, Location));
  }
}

} // namespace

void Captures::set(const DISubprogram *Subprogram, std::unique_ptr<Capture> Kept) {
  if (Kept->At != Stage::Source) {
    Optimised[Subprogram] = std::move(Kept);
  } else if (All.try_emplace(Subprogram, std::move(Kept)).second) {
    auto [Known, IsNew] = ByName.try_emplace(nameOf(*Subprogram), Subprogram);
    if (!IsNew)
      Known->second = nullptr;
  }
}

const Capture *Captures::find(const DISubprogram *Subprogram, const Module &M) {
  auto Known = All.find(Subprogram);
  if (Known == All.end())
    if (std::unique_ptr<Capture> Stored = takeFromBitcode(*Subprogram, M))
      Known = All.try_emplace(Subprogram, std::move(Stored)).first;
  if (Known == All.end())
    Known = All.find(ByName.lookup(coroutineOf(nameOf(*Subprogram))));
  bool Fits = Known != All.end() && Known->first->getLine() == Subprogram->getLine();
  return Fits ? Known->second.get() : nullptr;
}

void Captures::store(const Module &M) {
  for (const Function &F : M)
    if (F.getSubprogram())
      for (auto [Subprogram, InlinedAt] : copiesIn(F))
        if (const Capture *Kept = find(Subprogram, M))
          putInBitcode(*Kept, *Subprogram, M);
}

void Captures::findOrigins(const Function &F, SourceWriter &Source) const {
  auto Known = Optimised.find(F.getSubprogram());
  if (Known == Optimised.end())
    return;
  for (const auto &[Index, Each] : enumerate(Known->second->Instructions))
    if (auto *I = cast_or_null<Instruction>(Each.first); I && I->getDebugLoc().get() == Each.second)
      Source.Origins[I] = Index;
}

void Captures::write(Writer &Out, const Function &F, Tables &Names, SourceWriter &Source,
                     Stage From) {
  MapVector<const Capture *, SmallVector<Copy, 1>> Found;
  if (From == Stage::Source) {
    for (Copy Each : copiesIn(F))
      if (const Capture *Kept = find(Each.first, *F.getParent()))
        Found[Kept].push_back(Each);
  } else if (auto Known = Optimised.find(F.getSubprogram()); Known != Optimised.end()) {
    Found[Known->second.get()].push_back({F.getSubprogram(), nullptr});
  }
  Out.number(Found.size());
  for (const auto &[Kept, Copies] : Found) {
    Out.number(Kept->Facts.size() / 2);
    for (StringRef Each : ArrayRef(Kept->Facts).drop_back(Kept->Facts.size() % 2))
      Out.text(Each);
    Out.number(Kept->Globals.size());
    for (const Value *Global : Kept->Globals)
      Source.value(Global);
    Out.number(Copies.size());
    for (Copy Each : Copies) {
      Out.id(Names.scope(Each.first, Each.second));
      writeVariables(Out, Names, *Kept, Each);
      Lost.write(Out, From == Stage::Source ? Each.first : nullptr, Each.second);
    }
  }
}

} // namespace mirpipe

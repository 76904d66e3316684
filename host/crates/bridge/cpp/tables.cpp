#include "tables.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/GlobalIFunc.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace mirpipe {

Writer Tables::takeNew() {
  New.tag(Entry::End);
  return std::exchange(New, Writer());
}

Id Tables::string(StringRef Text) {
  auto [Known, IsNew] = Strings.try_emplace(Text, Strings.size());
  if (IsNew) {
    New.tag(Entry::String);
    New.text(Text);
  }
  return Known->second;
}

Id Tables::global(const GlobalValue &Global) {
  if (auto Known = Ids.find(&Global); Known != Ids.end())
    return Known->second;
  Id Name =
      Global.hasName() ? string(Global.getName()) : string(std::to_string(Unnamed.lookup(&Global)));
  if (Globals.insert({Name, &Global}).second) {
    New.tag(Entry::Global);
    New.id(Name);
    New.number(!Global.isDeclarationForLinker());
    // A function that is only declared may be an ifunc, or be reached through the PLT.
    bool MayBeIndirect = isa<GlobalIFunc>(Global) ||
                         (Global.isDeclarationForLinker() && Global.getValueType()->isFunctionTy());
    // Nothing overrides an executable's data. If it is in a library, the linker gives a tombstone.
    bool IsInExecutable = Global.getParent()->getPIELevel() != PIELevel::Default;
    New.number((Global.isDSOLocal() || IsInExecutable) && !Global.isThreadLocal() &&
               !MayBeIndirect && !Global.hasExternalWeakLinkage());
  }
  return Ids[&Global] = Name;
}

Id Tables::opcode(unsigned Opcode, const MCInstrInfo &Info) {
  auto [Known, IsNew] = Opcodes.try_emplace(Opcode);
  if (IsNew)
    Known->second = string(Info.getName(Opcode));
  return Known->second;
}

Id Tables::blockName(const BasicBlock *Block) {
  if (!Block)
    return None;
  if (Block->hasName())
    return string(Block->getName());
  if (BlockNumbers.empty()) {
    // IR numbers unnamed parameters, blocks and results in one run.
    unsigned Next = count_if(F.args(), [](const Argument &A) { return !A.hasName(); });
    for (const BasicBlock &Each : F) {
      if (!Each.hasName())
        BlockNumbers[&Each] = Next++;
      for (const Instruction &I : Each)
        Next += !I.hasName() && !I.getType()->isVoidTy();
    }
  }
  return string(utostr(BlockNumbers.lookup(Block)));
}

unsigned Tables::node(const MDNode *Node) {
  return Nodes.try_emplace(Node, Nodes.size()).first->second;
}

Id Tables::file(const DIFile *File) {
  if (!File)
    return None;
  if (auto Known = Ids.find(File); Known != Ids.end())
    return Known->second;
  StringRef Name = File->getFilename(), Folder = File->getDirectory();
  bool Whole = Folder.empty() || Name.starts_with("/");
  Id Path = Whole ? string(Name) : string((Folder.rtrim('/') + "/" + Name).str());
  return Ids[File] = Path;
}

Id Tables::scope(const DILocalScope *Scope, const DILocation *InlinedAt) {
  SmallVector<Copy, 8> Missing;
  Id Parent = None;
  while (Scope) {
    Scope = Scope->getNonLexicalBlockFileScope();
    if (auto Known = Copies.find({Scope, InlinedAt}); Known != Copies.end()) {
      Parent = Known->second;
      break;
    }
    Missing.push_back({Scope, InlinedAt});
    if (const auto *Block = dyn_cast<DILexicalBlockBase>(Scope)) {
      Scope = Block->getScope();
    } else {
      Scope = InlinedAt ? InlinedAt->getScope() : nullptr;
      InlinedAt = InlinedAt ? InlinedAt->getInlinedAt() : nullptr;
    }
  }
  for (Copy Each : reverse(Missing))
    Parent = addScope(Each, Parent);
  return Parent;
}

Id Tables::addScope(Copy Scope, Id Parent) {
  const auto *Subprogram = dyn_cast<DISubprogram>(Scope.first);
  // The call's location is entered with the inlined subprogram, so its blocks find it.
  Id Call = Scope.second ? addLocation(Scope.second, Parent) : None;
  Id Name = Subprogram ? string(Subprogram->getName()) : None;
  New.tag(Entry::Scope);
  New.number(Subprogram == nullptr);
  New.id(Parent);
  New.id(Call);
  New.id(Name);
  New.number(Subprogram ? Subprogram->getLine() : cast<DILexicalBlock>(Scope.first)->getLine());
  New.number(node(Scope.first));
  return Copies[Scope] = ScopeCount++;
}

Id Tables::location(const DILocation *Location) {
  if (!Location)
    return None;
  if (auto Known = Ids.find(Location); Known != Ids.end())
    return Known->second;
  return addLocation(Location, scope(Location->getScope(), Location->getInlinedAt()));
}

Id Tables::addLocation(const DILocation *Location, Id Scope) {
  Id File = file(Location->getFile());
  auto [Known, IsNew] = Ids.try_emplace(Location, Locations.size());
  if (IsNew) {
    New.tag(Entry::Location);
    New.id(Scope);
    New.id(File);
    New.number(Location->getLine());
    New.number(Location->getColumn());
    Locations.push_back(Location);
  }
  return Known->second;
}

static bool isSignedInteger(const DIType *Type) {
  // The bound only guards against a cycle.
  for (unsigned Depth = 0; Type && Depth < 1000; ++Depth) {
    if (const auto *Basic = dyn_cast<DIBasicType>(Type))
      return Basic->getSignedness() == DIBasicType::Signedness::Signed;
    switch (Type->getTag()) {
    case dwarf::DW_TAG_enumeration_type:
      Type = cast<DICompositeType>(Type)->getBaseType();
      break;
    case dwarf::DW_TAG_typedef:
    case dwarf::DW_TAG_const_type:
    case dwarf::DW_TAG_volatile_type:
    case dwarf::DW_TAG_atomic_type:
    case dwarf::DW_TAG_immutable_type:
      Type = cast<DIDerivedType>(Type)->getBaseType();
      break;
    default:
      return false;
    }
  }
  return false;
}

Id Tables::variable(const DILocalVariable *Variable, const DILocation *Location) {
  if (!Variable || !Location)
    return None;
  Copy Key(Variable, Location->getInlinedAt());
  if (auto Known = Copies.find(Key); Known != Copies.end())
    return Known->second;
  Id Name = string(Variable->getName());
  Id Scope = scope(Variable->getScope(), Key.second);
  Id Where = location(Location);
  New.tag(Entry::Variable);
  New.id(Name);
  New.id(Scope);
  New.id(Where);
  New.number(Variable->getLine());
  New.number(Variable->getArg());
  New.number(node(Variable));
  New.number(Variable->getSizeInBits().value_or(0));
  New.number(isSignedInteger(Variable->getType()));
  Variables.push_back({Variable, Location});
  return Copies[Key] = Variables.size() - 1;
}

Id Tables::label(const DILabel *Label, const DILocation *Location) {
  Copy Key(Label, Location ? Location->getInlinedAt() : nullptr);
  if (auto Known = Copies.find(Key); Known != Copies.end())
    return Known->second;
  Id Name = string(Label->getName());
  Id Scope = scope(Label->getScope(), Key.second);
  New.tag(Entry::Label);
  New.id(Name);
  New.id(Scope);
  New.number(Label->getLine());
  New.number(node(Label));
  Labels.push_back({Label, Location});
  return Copies[Key] = Labels.size() - 1;
}

} // namespace mirpipe

// Carries a capture in bitcode, from the compile to the link.
//
// It hangs on the function's subprogram, and so follows it through imports, clones and inlining. It
// poses there as the type of a first parameter. LLVM describes a definition's parameters by their
// variables and not by these types, so a link without mirpipe writes no trace of it.
#include "source.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// The format's name and version. A capture under another name is not read.
constexpr StringLiteral Format = "mirpipe.capture.4";

enum Part : uint8_t { ModuleName, Facts, Variables, SharedGlobals, LocalGlobals, PartCount };

/// A reference to a global would change what a link imports, so only its name is kept.
MDTuple *namesOf(LLVMContext &Context, ArrayRef<WeakTrackingVH> Globals, bool AreLocal) {
  SmallVector<Metadata *, 8> Names;
  for (const Value *Each : Globals) {
    const auto *Global = dyn_cast_or_null<GlobalValue>(Each);
    bool Fits = Global && Global->hasName() && Global->hasLocalLinkage() == AreLocal;
    Names.push_back(Fits ? MDString::get(Context, Global->getName()) : nullptr);
  }
  return MDTuple::get(Context, Names);
}

/// Whether all units knew `Global` by its name, though the link may since have made it local.
bool wasShared(const GlobalValue &Global) {
  if (!Global.hasLocalLinkage())
    return true;
  const auto *Object = dyn_cast<GlobalObject>(&Global);
  const MDNode *About = Object ? Object->getMetadata(LLVMContext::MD_dbg) : nullptr;
  if (const auto *Variable = dyn_cast_or_null<DIGlobalVariableExpression>(About))
    return !Variable->getVariable()->isLocalToUnit();
  const auto *Function = dyn_cast_or_null<DISubprogram>(About);
  return Function && !Function->isLocalToUnit();
}

StringRef textOf(const Metadata *Node) {
  const auto *Text = dyn_cast_or_null<MDString>(Node);
  return Text ? Text->getString() : "";
}

ArrayRef<MDOperand> itemsOf(const Metadata *Node) {
  const auto *List = dyn_cast_or_null<MDTuple>(Node);
  return List ? List->operands() : ArrayRef<MDOperand>();
}

ArrayRef<MDOperand> storedParts(const DISubprogram &Subprogram) {
  const DISubroutineType *Type = Subprogram.getType();
  ArrayRef<MDOperand> Types = itemsOf(Type ? Type->getRawTypeArray() : nullptr);
  const auto *Wrapper = Types.size() > 1 ? dyn_cast_or_null<DIDerivedType>(Types[1]) : nullptr;
  return itemsOf(Wrapper && Wrapper->getName() == Format ? Wrapper->getRawExtraData() : nullptr);
}

} // namespace

void putInBitcode(const Capture &Kept, const DISubprogram &Subprogram, const Module &M) {
  if (!Subprogram.getType() || !storedParts(Subprogram).empty())
    return;
  LLVMContext &Context = M.getContext();
  SmallVector<Metadata *, 8> Texts, Own;
  for (const std::string &Each : Kept.Facts)
    Texts.push_back(MDString::get(Context, Each));
  for (const auto &Each : Kept.Variables)
    Own.push_back(const_cast<DILocalVariable *>(Each.Declaration));
  MDTuple *Parts = MDTuple::get(Context, {MDString::get(Context, M.getSourceFileName()),
                                          MDTuple::get(Context, Texts), MDTuple::get(Context, Own),
                                          namesOf(Context, Kept.Globals, false),
                                          namesOf(Context, Kept.Globals, true)});
  auto *Wrapper = DIDerivedType::get(Context, dwarf::DW_TAG_template_alias, Format, nullptr, 0,
                                     nullptr, nullptr, uint64_t{0}, 0, uint64_t{0}, std::nullopt,
                                     std::nullopt, DINode::FlagZero, Parts);
  const DISubroutineType *Old = Subprogram.getType();
  SmallVector<Metadata *, 8> Types(itemsOf(Old->getRawTypeArray()));
  Types.resize(std::max<size_t>(Types.size(), 1));
  Types.insert(Types.begin() + 1, Wrapper);
  const_cast<DISubprogram &>(Subprogram)
      .replaceType(DISubroutineType::get(Context, Old->getFlags(), Old->getCC(),
                                         MDTuple::get(Context, Types)));
}

std::unique_ptr<Capture> takeFromBitcode(const DISubprogram &Subprogram, const Module &M) {
  ArrayRef<MDOperand> Parts = storedParts(Subprogram);
  if (Parts.size() != PartCount)
    return nullptr;
  auto Kept = std::make_unique<Capture>();
  for (const Metadata *Each : itemsOf(Parts[Facts]))
    Kept->Facts.emplace_back(textOf(Each));
  for (const Metadata *Each : itemsOf(Parts[Variables]))
    Kept->Variables.push_back({dyn_cast_or_null<DILocalVariable>(Each), nullptr});
  // A local name may mean something else in another module, or in one that was merged.
  bool IsAtHome = textOf(Parts[ModuleName]) == M.getSourceFileName() &&
                  !M.debug_compile_units().empty() &&
                  *M.debug_compile_units_begin() == Subprogram.getUnit();
  for (auto [Shared, Local] : zip(itemsOf(Parts[SharedGlobals]), itemsOf(Parts[LocalGlobals]))) {
    GlobalValue *Global = M.getNamedValue(textOf(Shared ? Shared : Local));
    bool IsSame =
        Global && (Shared ? IsAtHome || wasShared(*Global) : IsAtHome && !wasShared(*Global));
    // A variable that takes only two values is replaced by a flag, which gets its name.
    bool IsFlag = Global && Global->getValueType()->isIntegerTy(1);
    Kept->Globals.emplace_back(IsSame && !IsFlag ? Global : nullptr);
  }
  return Kept;
}

} // namespace mirpipe

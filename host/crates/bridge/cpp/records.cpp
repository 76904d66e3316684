// Applies the host's edits to a function's debug records. `src/records.rs` has checked them.
#include "source.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InstIterator.h>

using namespace llvm;

namespace mirpipe {
namespace {

class RecordEditor {
public:
  RecordEditor(Reader &In, Function &F, const Tables &Names, const SourceWriter &Source)
      : In(In), F(F), Context(F.getContext()), Names(Names), Source(Source) {}

  void run(bool MayRemove) {
    for (uint64_t Left = In.number(); Left; --Left)
      if (DbgRecord *Removed = Source.Records[In.id()]; MayRemove)
        Removed->eraseFromParent();
    for (uint64_t Left = In.number(); Left; --Left) {
      uint64_t Kept = In.number();
      DbgRecord *New =
          insert(In.tag<SourceRecord>() == SourceRecord::Shadow ? shadow(In.id())
                                                                : Names.Variables[In.id()]);
      if (Kept)
        New->moveBefore(Source.Records[Kept - 1]);
    }
    for (uint64_t Helpers = In.number(); Helpers; --Helpers) {
      Tables::Entity<DILocalVariable> Own = helper();
      for (uint64_t Left = In.number(); Left; --Left)
        insert(Own);
    }
  }

private:
  DbgRecord *insert(Tables::Entity<DILocalVariable> Of) {
    Instruction *Next = Source.Instructions[In.id()];
    SmallVector<ValueAsMetadata *, 4> Operands(In.number());
    for (ValueAsMetadata *&Operand : Operands)
      Operand = ValueAsMetadata::get(value());
    SmallVector<uint64_t, 8> Elements(In.number());
    for (uint64_t &Element : Elements)
      Element = In.number();
    Metadata *Place = In.number() ? DIArgList::get(Context, Operands) : (Metadata *)Operands[0];
    auto *Record = new DbgVariableRecord(Place, const_cast<DILocalVariable *>(Of.Declaration),
                                         DIExpression::get(Context, Elements), Of.Location);
    Next->getParent()->insertDbgRecordBefore(Record, Next->getIterator());
    return Record;
  }

  Tables::Entity<DILocalVariable> helper() {
    std::string Name(In.text());
    DILocalScope *Scope = F.getSubprogram();
    DILocation *InlinedAt = nullptr;
    if (uint64_t Beside = In.number()) {
      Scope = Names.Variables[Beside - 1].Declaration->getScope();
      InlinedAt = Names.Variables[Beside - 1].Location->getInlinedAt();
    }
    DIBasicType *Type = DIBasicType::get(Context, dwarf::DW_TAG_base_type, HelperPrefix, 64, 0,
                                         dwarf::DW_ATE_unsigned, DINode::FlagZero);
    return {DILocalVariable::get(Context, Scope, Name, nullptr, 0, Type, 0, DINode::FlagArtificial,
                                 0, nullptr),
            DILocation::get(Context, 0, 0, Scope, InlinedAt)};
  }

  /// Its scope has no code, so it gets no DIE. Its type has no sign, so LLVM extends no value for
  /// it.
  Tables::Entity<DILocalVariable> shadow(unsigned Number) {
    DISubprogram *Subprogram = F.getSubprogram();
    if (!Hidden) {
      Hidden = DILexicalBlock::get(Context, Subprogram, Subprogram->getFile(), 0, 0);
      Word = DIBasicType::get(Context, dwarf::DW_TAG_base_type, ShadowName, 128, 0,
                              dwarf::DW_ATE_address, DINode::FlagZero);
    }
    return {DILocalVariable::get(Context, Hidden, ShadowName, nullptr, Number, Word, 0,
                                 DINode::FlagArtificial, 0, nullptr),
            DILocation::get(Context, 0, 0, Subprogram)};
  }

  Value *value() {
    switch (In.tag<SourceValue>()) {
    case SourceValue::Instruction:
      return Source.Instructions[In.id()];
    case SourceValue::Parameter:
      return F.getArg(In.id());
    case SourceValue::Global:
      return const_cast<GlobalValue *>(Names.Globals.lookup(In.id()));
    case SourceValue::Constant: {
      unsigned Width = In.number();
      uint64_t Words[] = {In.number(), In.number()};
      return ConstantInt::get(Context, APInt(Width, Words));
    }
    default:
      return PoisonValue::get(Type::getInt1Ty(Context));
    }
  }

  Reader &In;
  Function &F;
  LLVMContext &Context;
  const Tables &Names;
  const SourceWriter &Source;
  DILexicalBlock *Hidden = nullptr;
  DIBasicType *Word = nullptr;
};

DILocation *distinctCopy(const DILocation &Of) {
  return DILocation::getDistinct(Of.getContext(), Of.getLine(), Of.getColumn(), Of.getRawScope(),
                                 Of.getRawInlinedAt(), Of.isImplicitCode(), Of.getAtomGroup(),
                                 Of.getAtomRank());
}

} // namespace

void editRecords(Reader &In, Function &F, const Tables &Names, const SourceWriter &Source,
                 bool MayRemove) {
  RecordEditor(In, F, Names, Source).run(MayRemove);
}

void distinguishRecords(Function &F) {
  for (Instruction &I : instructions(F))
    for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
      if (const DILocation *Location = Record.getDebugLoc())
        Record.setDebugLoc(distinctCopy(*Location));
}

} // namespace mirpipe

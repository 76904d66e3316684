// Makes each debug record recognisable in the machine code.
#include "session.h"

#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Pass.h>

using namespace llvm;

namespace mirpipe {
namespace {

DILocation *distinctCopy(const DILocation &Of) {
  return DILocation::getDistinct(Of.getContext(), Of.getLine(), Of.getColumn(), Of.getRawScope(),
                                 Of.getRawInlinedAt(), Of.isImplicitCode(), Of.getAtomGroup(),
                                 Of.getAtomRank());
}

/// Gives each variable record a distinct copy of its location. Selection hands the location on to
/// the debug instructions that it makes of the record, which thereby name their origin.
struct DistinguishRecords final : FunctionPass {
  static inline char ID = 0;

  DistinguishRecords() : FunctionPass(ID) {}

  StringRef getPassName() const override { return "mirpipe-records"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }

  bool runOnFunction(Function &F) override {
    if (!Session::of(*F.getParent()).isServed())
      return false;
    for (Instruction &I : instructions(F))
      for (DbgVariableRecord &Record : filterDbgVars(I.getDbgRecordRange()))
        if (const DILocation *Location = Record.getDebugLoc())
          Record.setDebugLoc(distinctCopy(*Location));
    return false;
  }
};

} // namespace

void distinguishRecords(legacy::PassManagerBase &Passes) { Passes.add(new DistinguishRecords); }

} // namespace mirpipe

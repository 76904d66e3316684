// Replaces a finished function's variable locations by markers.
//
// LLVM emits a DIE only for a variable that it can locate, and names do not tell inlined copies
// apart. So each variable is given a stack location whose expression holds a unique number, by
// which the object writer finds the DIE. That costs LLVM neither labels nor location lists.
#include "bridge.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/IR/Function.h>

using namespace llvm;

namespace mirpipe {

static bool isHelper(const DILocalVariable &Variable) {
  return Variable.getName().starts_with(HelperPrefix);
}

void removeHelpers(const Snapshot &Function) {
  for (MachineInstr *MI : Function.Instructions)
    if (MI->isDebugValueLike() && isHelper(*MI->getDebugVariable()))
      MI->eraseFromBundle();
}

void leaveMarkers(const Snapshot &Function, uint64_t First) {
  MachineFunction &MF = Function.MF;
  for (MachineInstr *MI : Function.Instructions)
    if (MI->isDebugValueLike() || MI->isDebugPHI())
      MI->eraseFromBundle();
  // Call sites keep their DIEs, and LLVM has no arguments to describe.
  for (auto &Call : const_cast<MachineFunction::CallSiteInfoMap &>(MF.getCallSitesInfo()))
    Call.second.ArgRegPairs.clear();

  erase_if(MF.getVariableDbgInfo(), [](const auto &Each) { return Each.inStackSlot(); });
  if (Function.Names.Variables.empty())
    return;
  // A variable that lives in an entry value has no debug instruction, and stays LLVM's.
  DenseSet<std::pair<const DILocalVariable *, const DILocation *>> Kept;
  for (const auto &Each : MF.getVariableDbgInfo())
    Kept.insert({Each.Var, Each.Loc->getInlinedAt()});
  LLVMContext &Context = MF.getFunction().getContext();
  int Slot = MF.getFrameInfo().CreateFixedObject(1, 0, /*IsImmutable=*/true);
  for (const auto &[Index, Variable] : enumerate(Function.Names.Variables)) {
    DILocation *InlinedAt = Variable.Location->getInlinedAt();
    if (Kept.contains({Variable.Declaration, InlinedAt}) || isHelper(*Variable.Declaration))
      continue;
    // LLVM would fold an addition into the frame offset.
    auto *Marker =
        DIExpression::get(Context, {dwarf::DW_OP_constu, First + Index, dwarf::DW_OP_xor});
    // The location decides which scope gets the DIE.
    DILocalScope *Scope = Variable.Declaration->getScope();
    const DILocation *Where = Variable.Location->getScope() == Scope
                                  ? Variable.Location
                                  : DILocation::get(Context, 0, 0, Scope, InlinedAt);
    MF.setVariableDbgInfo(Variable.Declaration, Marker, Slot, Where);
  }
}

} // namespace mirpipe

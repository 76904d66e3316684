// Surrounds each machine pass, so that only those which work on debug instructions find any.
#include "parked.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>

using namespace llvm;

namespace mirpipe::parked {
namespace {

// LLVM offers no callback between machine passes, so the configuration is given another pass
// manager to add them to. The member is private, but an explicit instantiation may name it.
using ManagerMember = legacy::PassManagerBase *TargetPassConfig::*;
ManagerMember managerMember();
template <ManagerMember Member> struct Expose {
  friend ManagerMember managerMember() { return Member; }
};
template struct Expose<&TargetPassConfig::PM>;

/// Makes the values that name virtual registers name the instructions that define those instead.
void nameDefinitions(MachineFunction &MF) {
  for (MachineBasicBlock &MBB : MF) {
    for (MachineInstr &MI : make_early_inc_range(MBB.instrs())) {
      if (!MI.isDebugInstr() || !namesVirtualRegister(MI))
        continue;
      bool HasOneValue = MF.getRegInfo().isSSA() && none_of(MI.operands(), [](auto &MO) {
                           return MO.isReg() && (MO.getSubReg() || MO.getReg().isPhysical());
                         });
      if (HasOneValue && MI.isDebugValue()) {
        const DIExpression *Expression = MI.getDebugExpression();
        if (MI.isDebugOffsetImm())
          Expression = DIExpression::append(Expression, {dwarf::DW_OP_deref});
        BuildMI(MBB, MI, MI.getDebugLoc(),
                MF.getSubtarget().getInstrInfo()->get(TargetOpcode::DBG_INSTR_REF),
                /*IsIndirect=*/false, SmallVector<MachineOperand>(MI.debug_operands()),
                MI.getDebugVariable(), DIExpression::convertToVariadicExpression(Expression));
      } else {
        MBB.insert(MI.getIterator(), undefined(MI, MF));
      }
      MI.eraseFromBundle();
    }
  }
  MF.finalizeDebugInstrRefs();
}

/// An instruction that is sunk into a block has its location merged with that of the block's first,
/// even a debug one. Where those are not parked, a label of nothing offers the first code's
/// instead.
void addDecoys(MachineFunction &MF) {
  for (MachineBasicBlock &MBB : MF)
    if (auto First = MBB.SkipPHIsAndLabels(MBB.begin());
        First != MBB.end() && First->isDebugInstr())
      BuildMI(MBB, First, MBB.findDebugLoc(First),
              MF.getSubtarget().getInstrInfo()->get(TargetOpcode::DBG_LABEL));
}

void removeDecoys(MachineFunction &MF) {
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : make_early_inc_range(MBB))
      if (MI.isDebugLabel() && MI.operands().empty())
        MI.eraseFromParent();
}

/// The functions of one module whose debug instructions are parked.
class Lot {
public:
  /// Straight after selection. Virtual registers keep their values until it is finalised.
  void parkSelected(MachineFunction &MF) {
    if (anyDebug(MF, [](const MachineInstr &) { return true; }))
      Functions[&MF] = std::make_unique<Function>(MF);
  }

  /// Only LLVM's passes can follow a virtual register, so a function that names its values that way
  /// keeps its debug instructions until allocation.
  void park(MachineFunction &MF, bool HasFrame) {
    putBack(MF, HasFrame);
    if (anyDebug(MF, namesVirtualRegister)) {
      if (!MF.useDebugInstrRef())
        return;
      nameDefinitions(MF);
    }
    parkSelected(MF);
  }

  void putBack(MachineFunction &MF, bool HasFrame) {
    if (auto Found = Functions.find(&MF); Found != Functions.end()) {
      Found->second->catchUp();
      Found->second->putBack(HasFrame);
      Functions.erase(Found);
    }
  }

  void with(MachineFunction &MF, void (Function::*Step)()) {
    if (auto Found = Functions.find(&MF); Found != Functions.end())
      (*Found->second.*Step)();
  }

private:
  static bool anyDebug(MachineFunction &MF, function_ref<bool(const MachineInstr &)> Test) {
    return any_of(MF, [&](const MachineBasicBlock &MBB) {
      return any_of(MBB.instrs(), [&](auto &MI) { return MI.isDebugInstr() && Test(MI); });
    });
  }

  DenseMap<const MachineFunction *, std::unique_ptr<Function>> Functions;
};

using Filter = bool (*)(const MachineFunction &);

class Between final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  Between(Filter AppliesTo, std::function<void(MachineFunction &)> Run)
      : MachineFunctionPass(ID), AppliesTo(AppliesTo), Run(std::move(Run)) {}

  StringRef getPassName() const override { return "mirpipe-parked"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (AppliesTo(MF))
      Run(MF);
    return false;
  }

private:
  Filter AppliesTo;
  std::function<void(MachineFunction &)> Run;
};

/// Adds each pass to the real manager, with ours around it. It is a pass so that the real one owns
/// it.
class Usher final : public ImmutablePass, public legacy::PassManagerBase {
public:
  static inline char ID = 0;

  Usher(legacy::PassManagerBase &Real, Filter AppliesTo)
      : ImmutablePass(ID), Real(Real), AppliesTo(AppliesTo) {}

  StringRef getPassName() const override { return "mirpipe-usher"; }

  void add(Pass *Next) override {
    const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(Next->getPassID());
    StringRef Name = Info ? Info->getPassArgument() : "";
    if (IsHiding && !Next->getAsImmutablePass()) {
      surround(Next, Name);
      return;
    }
    Real.add(Next);
    if (Name.ends_with("-isel") && !std::exchange(HasSelected, true)) {
      IsHiding = true;
      between([this](MachineFunction &MF) { Parked.parkSelected(MF); });
    }
  }

private:
  void surround(Pass *Next, StringRef Name) {
    bool ReadsDebug = is_contained({"mirpipe-isel", "mirpipe-pre-regalloc", "mirpipe-post-regalloc",
                                    "mirpipe-unoutlined", "mirpipe-outlined", "mirpipe-final",
                                    "removeredundantdebugvalues", "livedebugvalues"},
                                   Name);
    bool MergesSlots = Name == "stack-coloring" || Name == "stack-slot-coloring";
    // LLVM's `livedebugvars` runs on behalf of the allocator, and takes whatever there is.
    bool Allocates = Name == "greedy";
    if (ReadsDebug || Allocates)
      between([this, Laid = HasFrame](MachineFunction &MF) { Parked.putBack(MF, Laid); });
    else if (IsDue)
      between([this, Laid = HasFrame](MachineFunction &MF) { Parked.park(MF, Laid); });
    if (MergesSlots)
      step(&Function::watchSlots);
    if (Name == "peephole-opt")
      step(&Function::lendDelegate);
    if (Name == "machine-sink")
      between(addDecoys);
    Real.add(Next);
    if (Name == "machine-sink")
      between(removeDecoys);
    if (MergesSlots)
      step(&Function::followSlots);
    IsHiding = Name != "mirpipe-final";
    IsDue = ReadsDebug || Name == "finalize-isel" || Name == "virtregrewriter";
    if (!IsDue)
      step(&Function::catchUp);
    HasFrame |= Name == "prologepilog";
  }

  void between(std::function<void(MachineFunction &)> Run) {
    Real.add(new Between(AppliesTo, std::move(Run)));
  }

  void step(void (Function::*Step)()) {
    between([this, Step](MachineFunction &MF) { Parked.with(MF, Step); });
  }

  legacy::PassManagerBase &Real;
  Filter AppliesTo;
  Lot Parked;
  bool HasSelected = false, IsHiding = false, HasFrame = false;
  /// Whether the last pass may have left debug instructions in the function.
  bool IsDue = false;
};

} // namespace
} // namespace mirpipe::parked

void mirpipe::hideDebugInstructions(legacy::PassManagerBase &Passes, TargetPassConfig &Config,
                                    bool (*AppliesTo)(const MachineFunction &)) {
  auto *Manager = new parked::Usher(Passes, AppliesTo);
  Passes.add(Manager);
  Config.*parked::managerMember() = Manager;
}

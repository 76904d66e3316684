#include "outlined.h"
#include "session.h"

#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetLowering.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>

using namespace llvm;

namespace mirpipe {

void Outlined::watch(MachineFunction &MF) {
  for (MachineBasicBlock &MBB : MF) {
    Run Debug;
    for (MachineInstr &MI : make_early_inc_range(MBB.instrs())) {
      if (MI.isDebugInstr())
        Debug.push_back(MI.removeFromBundle());
      else if (!Debug.empty())
        Waiting[&MI] = std::exchange(Debug, {});
    }
    if (!Debug.empty())
      Waiting[&MBB] = std::move(Debug);
  }
  MF.setDelegate(this);
  IsWatching = true;
}

void Outlined::settle(MachineFunction &MF) {
  // The outliner's own functions are new.
  if (!std::exchange(IsWatching, false))
    return;
  MF.resetDelegate(this);
  for (MachineBasicBlock &MBB : MF) {
    for (MachineInstr &MI : MBB.instrs())
      for (MachineInstr *Debug : Waiting.lookup(&MI))
        MBB.insert(MI.getIterator(), Debug);
    for (MachineInstr *Debug : Waiting.lookup(&MBB))
      MBB.push_back(Debug);
  }
  Waiting.shrink_and_clear();
}

// For each sequence, the outliner inserts a call with what saves the return address around it, and
// then removes the old code in order.
void Outlined::MF_HandleInsertion(MachineInstr &MI) {
  if (!Current.First || Current.HasRemoved)
    Current = {&MI};
  const TargetSubtargetInfo &Target = MI.getMF()->getSubtarget();
  Register Stack = Target.getTargetLowering()->getStackPointerRegisterToSaveRestore();
  if (MI.isCall())
    Current.Call = &MI;
  else
    Current.MovesStack |= MI.modifiesRegister(Stack, Target.getRegisterInfo());
}

void Outlined::MF_HandleRemoval(MachineInstr &MI) {
  Run Debug = Waiting.lookup(&MI);
  Waiting.erase(&MI);
  // A second run of the outliner may move a call that the first one made.
  Sequence Nested = Sequences.lookup(&MI);
  Sequences.erase(&MI);
  Sequence &Old = Sequences[Current.Call];
  Old.IsOpaque |= Current.MovesStack || !Nested.Code.empty();
  (std::exchange(Current.HasRemoved, true) ? Old.Code : Waiting[Current.First]).append(Debug);
  Old.Code.append(Nested.Code);
  if (emitsCode(MI) && !MI.isReturn(MachineInstr::IgnoreBundle)) {
    MachineInstr *Copy = MI.getMF()->CloneMachineInstr(&MI);
    Copy->setDebugInstrNum(MI.peekDebugInstrNum());
    Old.Code.push_back(Copy);
  }
}

void Outlined::expand(MachineFunction &MF) {
  if (Sequences.empty())
    return;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : make_early_inc_range(MBB.instrs()))
      if (auto Found = Sequences.find(&MI); Found != Sequences.end())
        Expansions.push_back(expand(MI, Found->second));
}

Outlined::Expansion Outlined::expand(MachineInstr &Call, const Sequence &Old) {
  MachineBasicBlock &MBB = *Call.getParent();
  const MachineFunction &MF = *MBB.getParent();
  // It counts as code, and does nothing.
  const MCInstrDesc &Idle =
      MF.getSubtarget().getInstrInfo()->get(TargetOpcode::PATCHABLE_FUNCTION_ENTER);
  // The first instruction overwrites what the call itself does, or a linker's veneer may.
  MachineInstrBuilder First = BuildMI(MBB, Call, Call.getDebugLoc(), Idle);
  for (const MachineOperand &Link : Call.defs())
    First.addReg(Link.getReg(), RegState::ImplicitDefine);
  for (ArrayRef<MCPhysReg> Registers :
       {Call.getDesc().implicit_defs(),
        MF.getSubtarget().getRegisterInfo()->getIntraCallClobberedRegs(&MF)})
    for (MCPhysReg Reg : Registers)
      First.addReg(Reg, RegState::ImplicitDefine);
  for (MachineInstr *MI : Old.Code) {
    // Where the old code cannot be shown, its assignments come back without values.
    if (MI->isDebugLabel() || (Old.IsOpaque && !MI->isDebugValueLike()))
      continue;
    if (Old.IsOpaque) {
      BuildMI(MBB, Call, MI->getDebugLoc(),
              MF.getSubtarget().getInstrInfo()->get(TargetOpcode::DBG_VALUE), /*IsIndirect=*/false,
              Register(), MI->getDebugVariable(),
              DIExpression::convertToUndefExpression(MI->getDebugExpression()));
      continue;
    }
    // The scopes that LLVM writes know only the call's location.
    if (!MI->isDebugInstr())
      MI->setDebugLoc(Call.getDebugLoc());
    MBB.insert(Call.getIterator(), MI);
  }
  if (Old.IsOpaque || Call.isReturn())
    return {&Call, First, &Call};
  // A debugger may stop after the last of the old code, before the call has returned.
  MachineInstr *Last = BuildMI(MBB, Call, Call.getDebugLoc(), Idle);
  return {MBB.remove(&Call), First, Last};
}

StandIns Outlined::collapse() {
  StandIns Counts;
  for (auto [Call, First, Last] : Expansions) {
    MachineBasicBlock &MBB = *First->getParent();
    auto Start = First->getIterator();
    if (Last != Call)
      MBB.insertAfter(Last, Call);
    auto Shown = make_range(Start, std::next(Last->getIterator()));
    Counts[Call] = count_if(Shown, emitsCode);
    while (&*Start != Call)
      (Start++)->eraseFromBundle();
  }
  return Counts;
}

namespace {

template <bool IsAfter> class BesideOutliner final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  BesideOutliner() : MachineFunctionPass(ID) {}

  static void insertAfter(TargetPassConfig &Config, AnalysisID Previous, StringRef Name) {
    static RegisterPass<BesideOutliner> Registration(Name, Name);
    Config.insertPass(Previous, &ID);
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  /// The second pass exists only if the outliner does.
  bool doInitialization(Module &M) override {
    Session::of(M).Outlines |= IsAfter;
    return MachineFunctionPass::doInitialization(M);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Session &Current = Session::of(*MF.getFunction().getParent());
    if (!Current.Outlines || !describesVariables(MF))
      return false;
    Outlined &State = Current.carried(MF).Outlining;
    if (IsAfter)
      State.settle(MF);
    else
      State.watch(MF);
    return false;
  }
};

} // namespace

void watchOutliner(TargetPassConfig &Config) {
  const PassInfo *Outliner =
      PassRegistry::getPassRegistry()->getPassInfo(StringRef("machine-outliner"));
  BesideOutliner<false>::insertAfter(Config, &MachineSanitizerBinaryMetadataID,
                                     "mirpipe-unoutlined");
  BesideOutliner<true>::insertAfter(Config, Outliner->getTypeInfo(), "mirpipe-outlined");
}

} // namespace mirpipe

// Adds a pass to the code generator's pipeline for each stage that the host asks for.
#include "parked.h"
#include "session.h"

#include <llvm/CodeGen/LiveDebugValuesPass.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/RemoveRedundantDebugValues.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

using namespace llvm;

namespace mirpipe {

static Session &sessionOf(const MachineFunction &MF) {
  return Session::of(*MF.getFunction().getParent());
}

bool describesVariables(const MachineFunction &MF) {
  return hasVariables(MF.getFunction()) && !MF.empty() && sessionOf(MF).isServed();
}

namespace {

template <Stage At> class Hook final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  Hook() : MachineFunctionPass(ID) {}

  static void insertAfter(TargetPassConfig &Config, AnalysisID Previous, StringRef Name) {
    static RegisterPass<Hook> Registration(Name, Name);
    Config.insertPass(Previous, &ID);
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (At == Stage::PreRegalloc || At == Stage::PostRegalloc)
      Usage.addRequired<SlotIndexesWrapperPass>();
    if (At == Stage::PostRegalloc)
      Usage.addRequired<VirtRegMapWrapperLegacy>();
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &M) override {
    Session::of(M).Active[At] = this;
    return MachineFunctionPass::doInitialization(M);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    Session &Current = sessionOf(MF);
    if (Current.Active[At] != this || !describesVariables(MF))
      return false;
    const Request &Wanted = *Request::get();
    Carried &State = Current.carried(MF);
    if (At == Stage::Final)
      State.Outlining.expand(MF);
    Snapshot Function(MF, State.Names);
    Writer Body;
    writeFunction(Body, Function, At);
    writeFacts(Body, Function, State);
    Current.send(State.Number, At, State.Names, Body);
    if (At == Stage::Final) {
      if (Wanted.LeavesMarkers)
        leaveMarkers(Function, Current.NextMarker);
      else
        removeHelpers(Function);
      Current.NextMarker += State.Names.Variables.size();
      expectFunction(*Current.Printer, Function, State.Outlining.collapse());
      Current.forget(MF);
    } else if (At == Stage::PreRegalloc && Wanted.Collects) {
      removeDebugInstructions(Function);
    } else {
      Reader Answer = Current.receive();
      applyEdits(Answer, Function);
    }
    if (At == Stage::PreRegalloc && Wanted.ReplacesVariables)
      MF.DebugPHIPositions.clear();
    return false;
  }

private:
  SlotIndexes &indexes() const { return getAnalysis<SlotIndexesWrapperPass>().getSI(); }

  void writeFacts(Writer &Out, const Snapshot &Function, Carried &State) const {
    if (At == Stage::Isel) {
      writeSource(Out, Function);
    } else if (At == Stage::PreRegalloc) {
      State.Positions = writePositions(Out, Function, indexes());
      writePhiTable(Out, Function);
    } else if (At == Stage::PostRegalloc) {
      writePositions(Out, Function, indexes());
      writeAllocation(Out, Function, getAnalysis<VirtRegMapWrapperLegacy>().getVRM(), indexes(),
                      std::exchange(State.Positions, {}));
    } else {
      Out.number(sessionOf(Function.MF).NextMarker);
    }
  }
};

/// Stands in for one of LLVM's passes whose work the host does, and runs it on the other modules.
template <typename Replaced> class UnlessServed final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  UnlessServed() : MachineFunctionPass(ID) {}

  static void substitute(TargetPassConfig &Config, AnalysisID Original, StringRef Name) {
    static RegisterPass<UnlessServed> Registration(Name, Name);
    Config.substitutePass(Original, &ID);
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (sessionOf(MF).isServed())
      return false;
    MachineFunctionAnalysisManager Unused;
    if constexpr (std::is_same_v<Replaced, LiveDebugValuesPass>)
      Replaced(MF.getTarget().Options.ShouldEmitDebugEntryValues()).run(MF, Unused);
    else
      Replaced().run(MF, Unused);
    return true;
  }
};

bool isGiven(StringRef Name) {
  const cl::Option *Option = cl::getRegisteredOptions().lookup(Name);
  return Option && Option->getNumOccurrences();
}

/// What rules out rewriting this compile's debug info, or nothing.
StringRef obstacle(const TargetMachine &TM) {
  if (!TM.getTargetTriple().isOSBinFormatELF())
    return "the object is not ELF";
  if (TM.getOptLevel() == CodeGenOptLevel::None)
    return "the code is not optimised";
  if (isGiven("x86-pad-max-prefix-size") || isGiven("x86-pad-for-align"))
    return "padding with prefixes depends on LLVM's own debug labels";
  if (isGiven("regalloc") || isGiven("optimize-regalloc"))
    return "the register allocator is not LLVM's default";
  for (StringRef Name : {"start-before", "start-after", "stop-before", "stop-after"})
    if (isGiven(Name))
      return "only part of LLVM's pipeline runs";
  return "";
}

void configure(TargetMachine &TM, PassManagerBase &Passes, TargetPassConfig *Config) {
  if (!Request::get())
    return;
  const Request &Wanted = *Request::get();
  StringRef Obstacle = obstacle(TM);
  addCourier(TM, Passes, Obstacle);
  if (!Obstacle.empty() || !Wanted.Stages)
    return;
  if (Wanted.ReplacesValues) {
    UnlessServed<LiveDebugValuesPass>::substitute(*Config, &LiveDebugValuesID, "mirpipe-values");
    UnlessServed<RemoveRedundantDebugValuesPass>::substitute(*Config, &RemoveRedundantDebugValuesID,
                                                             "mirpipe-redundant");
  }
  addStagesBeforeSelection(Passes, *Config);
  if (Wanted.wants(Stage::Isel))
    Hook<Stage::Isel>::insertAfter(*Config, &FinalizeISelID, "mirpipe-isel");
  if (Wanted.wants(Stage::PreRegalloc)) {
    Hook<Stage::PreRegalloc>::insertAfter(*Config, &MachineSchedulerID, "mirpipe-pre-regalloc");
    PassRegistry &Registry = *PassRegistry::getPassRegistry();
    if (const PassInfo *Later = Registry.getPassInfo(StringRef("aarch64-post-coalescer-pass")))
      Config->insertPass(Later->getTypeInfo(), &Hook<Stage::PreRegalloc>::ID);
  }
  if (Wanted.wants(Stage::PostRegalloc))
    Hook<Stage::PostRegalloc>::insertAfter(*Config, &RAGreedyLegacyID, "mirpipe-post-regalloc");
  if (Wanted.HidesDebugInstructions)
    hideDebugInstructions(Passes, *Config, describesVariables);
  if (Wanted.wants(Stage::Final))
    Hook<Stage::Final>::insertAfter(*Config, &UnpackMachineBundlesID, "mirpipe-final");
  if (Wanted.LeavesMarkers &&
      (TM.Options.SupportsDefaultOutlining || isGiven("enable-machine-outliner")))
    watchOutliner(*Config);
}

RegisterTargetPassConfigCallback Callback(configure);

} // namespace
} // namespace mirpipe

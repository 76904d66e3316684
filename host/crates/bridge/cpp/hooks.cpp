// Greets the host, and adds a pass to LLVM's pipeline for each stage that the host asks for.
#include "bridge.h"

#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

using namespace llvm;

namespace mirpipe {
namespace {

/// What lasts from one stage of a function to the next.
struct Carried {
  Carried(const MachineFunction &MF, const GlobalNumbers &Unnamed, unsigned Number)
      : Names(MF.getFunction(), Unnamed), Labels(MF), Number(Number) {}
  Tables Names;
  LabelOrder Labels;
  unsigned Number;
  SentPositions Positions;
};

struct Session {
  Channel Host;
  bool Greeted = false;
  bool LeavesMarkers = false;
  bool Collects = false;
  bool ReplacesVariables = false;
  /// By stage, the last instance of its hook. LLVM makes one each time that it adds the pass
  /// before it, and x86-64 allocates registers twice.
  const Pass *Active[4] = {};
  GlobalNumbers Unnamed;
  DenseMap<const Function *, std::unique_ptr<Carried>> Functions;
  unsigned FunctionCount = 0;
  /// No constant of a real location is taken for a marker.
  uint64_t NextMarker = uint64_t{1} << 32;

  /// Tells the host what all functions share.
  void beginModule(const MachineFunction &MF) {
    const Module &M = *MF.getFunction().getParent();
    for (const GlobalValue &Global :
         concat<const GlobalValue>(M.globals(), M.aliases(), M.ifuncs(), M.functions()))
      if (!Global.hasName())
        Unnamed.try_emplace(&Global, Unnamed.size());
    Writer Out;
    Out.tag(Message::Registers);
    writeRegisterNames(Out, *MF.getSubtarget().getRegisterInfo());
    Host.send(Out.bytes());
  }

  Carried &carried(const MachineFunction &MF) {
    if (FunctionCount == 0)
      beginModule(MF);
    std::unique_ptr<Carried> &State = Functions[&MF.getFunction()];
    if (!State)
      State = std::make_unique<Carried>(MF, Unnamed, FunctionCount++);
    return *State;
  }

  void send(Carried &State, Stage At, const Writer &Body) const {
    Writer Head;
    Head.tag(Message::Function);
    Head.number(State.Number);
    Head.tag(At);
    Host.send({Head.bytes(), State.Names.takeNew().bytes(), Body.bytes()});
  }
} This;

bool describesVariables(const MachineFunction &MF) {
  const DISubprogram *Subprogram = MF.getFunction().getSubprogram();
  return Subprogram && Subprogram->getUnit() && !MF.empty() &&
         Subprogram->getUnit()->getEmissionKind() == DICompileUnit::FullDebug;
}

template <Stage At> class Hook final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  Hook() : MachineFunctionPass(ID) { This.Active[static_cast<int>(At)] = this; }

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

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (This.Active[static_cast<int>(At)] != this || !describesVariables(MF))
      return false;
    Carried &State = This.carried(MF);
    Snapshot Function(MF, State.Names);
    Writer Body;
    writeFunction(Body, Function, At);
    writeFacts(Body, Function, State);
    This.send(State, At, Body);
    if (At == Stage::PreRegalloc && This.ReplacesVariables)
      State.Labels.note(MF);
    if (At == Stage::Final) {
      if (This.LeavesMarkers)
        leaveMarkers(Function, This.NextMarker);
      This.NextMarker += State.Names.Variables.size();
      expectFunction(Function);
      This.Functions.erase(&MF.getFunction());
    } else if (At == Stage::PreRegalloc && This.Collects) {
      removeDebugInstructions(Function);
    } else {
      Reader Answer = This.Host.receive();
      applyEdits(Answer, Function);
    }
    if (At == Stage::PreRegalloc && This.ReplacesVariables)
      MF.DebugPHIPositions.clear();
    return false;
  }

  /// Passes are finalised last first, so the printer has written the object.
  bool doFinalization(Module &) override {
    if (At == Stage::Final && This.Active[static_cast<int>(At)] == this) {
      // The host starts on llc's object while llc frees its module.
      outs().flush();
      Writer Out;
      Out.tag(Message::Layout);
      writeLayout(Out);
      This.Host.send(Out.bytes());
    }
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
      Out.number(This.NextMarker);
    }
  }
};

/// A pass that only moves debug instructions, so that they do not change the code.
template <void (*Run)(MachineFunction &)> class Shift final : public MachineFunctionPass {
public:
  static inline char ID = 0;

  Shift() : MachineFunctionPass(ID) {}

  static void insertAfter(TargetPassConfig &Config, AnalysisID Previous, StringRef Name) {
    static RegisterPass<Shift> Registration(Name, Name);
    Config.insertPass(Previous, &ID);
  }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (describesVariables(MF))
      Run(MF);
    return false;
  }
};

void restoreLabelOrder(MachineFunction &MF) { This.carried(MF).Labels.restore(MF); }

/// What rules out rewriting this compile's debug info, or nothing.
StringRef obstacle(const TargetMachine &TM) {
  if (!TM.getTargetTriple().isOSBinFormatELF())
    return "the object is not ELF";
  if (TM.getOptLevel() == CodeGenOptLevel::None)
    return "the code is not optimised";
  if (!TM.Options.MCOptions.SplitDwarfFile.empty())
    return "split DWARF is in use";
  auto Given = [](StringRef Name) {
    const cl::Option *Option = cl::getRegisteredOptions().lookup(Name);
    return Option && Option->getNumOccurrences();
  };
  if (Given("x86-pad-max-prefix-size") || Given("x86-pad-for-align"))
    return "padding with prefixes depends on LLVM's own debug labels";
  if (Given("regalloc") || Given("optimize-regalloc"))
    return "the register allocator is not LLVM's default";
  for (StringRef Name : {"start-before", "start-after", "stop-before", "stop-after"})
    if (Given(Name))
      return "only part of LLVM's pipeline runs";
  return "";
}

void configure(TargetMachine &TM, PassManagerBase &Passes, TargetPassConfig *Config) {
  if (std::exchange(This.Greeted, true) || !This.Host.open())
    return;
  Writer Hello;
  Hello.tag(Message::Hello);
  Hello.number(ProtocolVersion);
  Hello.text(TM.getTargetTriple().str());
  Hello.text(obstacle(TM));
  This.Host.send(Hello.bytes());

  Reader Answer = This.Host.receive();
  uint64_t Stages = Answer.number();
  auto Wanted = [&](Stage At) { return (Stages >> static_cast<int>(At)) & 1; };
  This.LeavesMarkers = Answer.number();
  This.Collects = Answer.number();
  This.ReplacesVariables = Answer.number();
  if (Answer.number()) {
    Config->disablePass(&LiveDebugValuesID);
    Config->disablePass(&RemoveRedundantDebugValuesID);
  }
  if (Wanted(Stage::Isel)) {
    distinguishRecords(Passes);
    guardRecords(Passes, *Config);
    Hook<Stage::Isel>::insertAfter(*Config, &FinalizeISelID, "mirpipe-isel");
  }
  if (Wanted(Stage::PreRegalloc)) {
    Hook<Stage::PreRegalloc>::insertAfter(*Config, &MachineSchedulerID, "mirpipe-pre-regalloc");
    PassRegistry &Registry = *PassRegistry::getPassRegistry();
    if (const PassInfo *Later = Registry.getPassInfo(StringRef("aarch64-post-coalescer-pass")))
      Config->insertPass(Later->getTypeInfo(), &Hook<Stage::PreRegalloc>::ID);
  }
  if (Wanted(Stage::PostRegalloc))
    Hook<Stage::PostRegalloc>::insertAfter(*Config, &RAGreedyLegacyID, "mirpipe-post-regalloc");
  if (This.ReplacesVariables) {
    Shift<restoreLabelOrder>::insertAfter(*Config, &VirtRegRewriterID, "mirpipe-labels");
    Shift<stepAside>::insertAfter(*Config, &ExpandPostRAPseudosID, "mirpipe-step-aside");
  }
  if (Wanted(Stage::Final)) {
    Hook<Stage::Final>::insertAfter(*Config, &UnpackMachineBundlesID, "mirpipe-final");
    watchPrinter(TM);
  }
}

RegisterTargetPassConfigCallback Callback(configure);

} // namespace
} // namespace mirpipe

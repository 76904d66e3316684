// Shows each function's IR to the host at the stages before instruction selection.
#include "shadows.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/InitializePasses.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Passes/PassBuilder.h>

using namespace llvm;

namespace mirpipe {
namespace {

std::unique_ptr<Capture> capture(Reader &Answer, Stage At, const Tables &Names,
                                 const SourceWriter &Source) {
  std::vector<std::string> Facts(2 * Answer.number());
  for (std::string &Each : Facts)
    Each = Answer.text();
  if (Facts.empty())
    return nullptr;
  auto Kept = std::make_unique<Capture>(Capture{At, std::move(Facts), Names.Variables, {}, {}});
  for (auto &[Variable, Location] : Kept->Variables)
    if (At == Stage::Source && Location->getInlinedAt())
      Variable = nullptr;
  for (const auto &Global : Names.Globals)
    Kept->Globals.emplace_back(const_cast<GlobalValue *>(Global.second));
  if (At == Stage::Optimised) {
    Kept->Instructions.reserve(Source.Instructions.size());
    for (Instruction *I : Source.Instructions)
      Kept->Instructions.emplace_back(I, I->getDebugLoc().get());
  }
  return Kept;
}

/// The back end's passes repeat arithmetic next to its users, with its old line.
void markRepeats(const SourceWriter &Source) {
  for (Instruction *I : Source.Instructions)
    if (isa<CastInst, CmpInst, BinaryOperator>(I) && I->getDebugLoc() &&
        !Source.Origins.contains(I))
      markAsDisplaced(*I);
}

/// Sends `F` at the stage `At`, if the host wants that, and applies the answer. Bitcode may be
/// linked without the host, so it keeps LLVM's records beside the new ones.
void visit(Function &F, Stage At, bool WritesBitcode = false) {
  Session &Current = Session::of(*F.getParent());
  if (!Current.wants(At) || !hasVariables(F))
    return;
  GlobalNumbers Unnamed;
  Tables Names(F, Unnamed);
  Writer Body;
  SourceWriter Source(Body, Names, F, &Unnamed);
  Body.text(F.getName());
  Body.id(Names.scope(F.getSubprogram(), nullptr));
  Current.Captured.findOrigins(F, Source);
  Source.function();
  bool FollowsOptimised = At == Stage::PreIsel && Current.wants(Stage::Optimised);
  if (At != Stage::Source)
    Current.Captured.write(Body, F, Names, Source,
                           FollowsOptimised ? Stage::Optimised : Stage::Source);
  Current.send(Current.numberOf(F), At, Names, Body);
  Reader Answer = Current.receive();
  editRecords(Answer, F, Names, Source, !WritesBitcode);
  if (!Source.Origins.empty())
    markRepeats(Source);
  Current.Captured.forgetOptimised(F);
  if (std::unique_ptr<Capture> Kept = capture(Answer, At, Names, Source))
    Current.Captured.set(F.getSubprogram(), std::move(Kept));
}

/// Where the optimiser's pipeline is, and where it leads.
struct Progress {
  bool IsFirstRound = false, WritesBitcode = false;
};

/// The records are exact, and in SSA form, just after the first SROA.
void afterOptimiserPass(StringRef Name, Any Unit, const Progress &Now) {
  const auto *const *Changed = any_cast<const Function *>(&Unit);
  if (!Now.IsFirstRound || !Changed || Name != "SROAPass" || !hasVariables(**Changed))
    return;
  auto &F = const_cast<Function &>(**Changed);
  if (!Session::of(*F.getParent()).Captured.find(F.getSubprogram(), *F.getParent()))
    visit(F, Stage::Source, Now.WritesBitcode);
}

/// clang leaves this out under LTO and for lldb. LLVM would then forget that a variable whose
/// address is taken lives in memory, and miss what is written there through a pointer.
struct TrackAssignments : PassInfoMixin<TrackAssignments> {
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    if (isAssignmentTrackingEnabled(M) || !Session::of(M).wants(Stage::Source))
      return PreservedAnalyses::all();
    return AssignmentTrackingPass().run(M, Analyses);
  }
};

/// Marks the end of the optimiser's first round over the functions.
struct EndFirstRound : PassInfoMixin<EndFirstRound> {
  PreservedAnalyses run(Module &, ModuleAnalysisManager &) const {
    Now->IsFirstRound = false;
    return PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }

  std::shared_ptr<Progress> Now;
};

/// Ends the session of a module that is about to become bitcode.
struct StoreCaptures : PassInfoMixin<StoreCaptures> {
  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Session::of(M).Captured.store(M);
    Session::end(M);
    return PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }
};

bool isBeforeLink(ThinOrFullLTOPhase Phase) {
  return Phase == ThinOrFullLTOPhase::ThinLTOPreLink || Phase == ThinOrFullLTOPhase::FullLTOPreLink;
}

template <Stage At> struct BeforeSelection final : FunctionPass {
  static inline char ID = 0;

  BeforeSelection() : FunctionPass(ID) {}

  StringRef getPassName() const override { return "mirpipe-records"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }

  bool runOnFunction(Function &F) override {
    visit(F, At);
    if (At == Stage::PreIsel && Session::of(*F.getParent()).wants(Stage::Isel))
      distinguishRecords(F);
    return false;
  }
};

} // namespace

void addSourceStage(PassBuilder &Builder) {
  PassInstrumentationCallbacks *Callbacks = Builder.getPassInstrumentationCallbacks();
  if (!Callbacks || !Request::get()->wants(Stage::Source))
    return;
  auto Now = std::make_shared<Progress>();
  Callbacks->registerAfterPassCallback([=](StringRef Name, Any Unit, const PreservedAnalyses &) {
    afterOptimiserPass(Name, std::move(Unit), *Now);
  });
  // This one takes each new record for a copy, so it comes before those that add any.
  watchForJoinedBranches(*Callbacks);
  watchForDroppedShadows(*Callbacks);
  watchForMergedTwins(*Callbacks);
  watchInstCombine(*Callbacks);
  watchForBypassedSums(*Callbacks);
  watchForSunkCode(*Callbacks);
  watchForHoistedCopies(*Callbacks);
  watchForCopiedLoops(*Callbacks);
  watchCoroutines(*Callbacks, [](Function &F) { visit(F, Stage::Optimised); });
  if (Request::get()->NamesCulprits)
    watchForCulprits(*Callbacks);
  Builder.registerPipelineStartEPCallback([](ModulePassManager &Passes, OptimizationLevel Level) {
    if (Level != OptimizationLevel::O0)
      Passes.addPass(TrackAssignments());
  });
  Builder.registerPipelineEarlySimplificationEPCallback(
      [=](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase Phase) {
        Now->WritesBitcode |= isBeforeLink(Phase);
        Now->IsFirstRound |= isBeforeLink(Phase) || Phase == ThinOrFullLTOPhase::None;
        Passes.addPass(EndFirstRound{{}, Now});
      });
  Builder.registerOptimizerLastEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase Phase) {
        if (isBeforeLink(Phase))
          Passes.addPass(StoreCaptures());
      });
}

void addStagesBeforeSelection(legacy::PassManagerBase &Passes, TargetPassConfig &Config) {
  using Last = BeforeSelection<Stage::PreIsel>;
  static RegisterPass<Last> Registration("mirpipe-pre-isel", "mirpipe-pre-isel");
  // clang registers a pass only when it creates it.
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeStackProtectorPass(Registry);
  Config.insertPass(Registry.getPassInfo(StringRef("stack-protector"))->getTypeInfo(), &Last::ID);
  Passes.add(new BeforeSelection<Stage::Optimised>);
}

} // namespace mirpipe

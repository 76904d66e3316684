// Shows each function's IR to the host at the stages before instruction selection.
#include "session.h"

#include <llvm/IR/PassInstrumentation.h>
#include <llvm/InitializePasses.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Passes/PassBuilder.h>

using namespace llvm;

namespace mirpipe {
namespace {

std::unique_ptr<Capture> capture(unsigned Number, Stage At, const Function &F, const Tables &Names,
                                 const SourceWriter &Source) {
  auto Kept =
      std::make_unique<Capture>(Capture{Number, At, F.getSubprogram(), Names.Variables, {}, {}});
  for (const auto &Global : Names.Globals)
    Kept->Globals.emplace_back(const_cast<GlobalValue *>(Global.second));
  if (At == Stage::Optimised) {
    Kept->Instructions.reserve(Source.Instructions.size());
    for (Instruction *I : Source.Instructions)
      Kept->Instructions.emplace_back(I, I->getDebugLoc().get());
  }
  return Kept;
}

/// Sends `F` at the stage `At`, if the host wants that, and applies the answer.
void visit(Function &F, Stage At) {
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
  editRecords(Answer, F, Names, Source);
  Current.Captured.forgetOptimised(F);
  if (Id Number = Answer.id(); Number != None)
    Current.Captured.set(F.getSubprogram(), capture(Number, At, F, Names, Source));
}

/// The records are exact, and in SSA form, just after the first SROA.
void afterOptimiserPass(StringRef Name, Any Unit) {
  const auto *const *Changed = any_cast<const Function *>(&Unit);
  if (!Changed || Name != "SROAPass" || !hasVariables(**Changed))
    return;
  auto &F = const_cast<Function &>(**Changed);
  Captures &Captured = Session::of(*F.getParent()).Captured;
  if (Captured.hasSeen(F.getSubprogram()))
    return;
  // A coroutine's body is cut into new functions, which the captures cannot follow.
  if (!F.isPresplitCoroutine())
    visit(F, Stage::Source);
  Captured.set(F.getSubprogram(), nullptr);
}

/// Marks the end of the optimiser's first round over the functions.
struct EndFirstRound : PassInfoMixin<EndFirstRound> {
  PreservedAnalyses run(Module &, ModuleAnalysisManager &) const {
    *IsFirstRound = false;
    return PreservedAnalyses::all();
  }

  std::shared_ptr<bool> IsFirstRound;
};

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
  auto IsFirstRound = std::make_shared<bool>(false);
  Callbacks->registerAfterPassCallback([=](StringRef Name, Any Unit, const PreservedAnalyses &) {
    if (*IsFirstRound)
      afterOptimiserPass(Name, std::move(Unit));
  });
  Builder.registerPipelineEarlySimplificationEPCallback(
      [=, WritesBitcode = false](ModulePassManager &Passes, OptimizationLevel,
                                 ThinOrFullLTOPhase Phase) mutable {
        WritesBitcode |= Phase != ThinOrFullLTOPhase::None;
        *IsFirstRound = !WritesBitcode;
        Passes.addPass(EndFirstRound{{}, IsFirstRound});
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

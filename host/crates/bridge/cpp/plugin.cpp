// The entry point for `-fpass-plugin=`, which reaches the optimiser's pipeline. The code
// generator's hooks need none: loading the library registers them.
#include "session.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include <cstdlib>

using namespace llvm;

namespace mirpipe {
namespace {

/// Takes the launcher's arguments out of the command line that `-frecord-command-line` and
/// `-grecord-command-line` put into the object. `host/src/cc/clang.rs` names them.
struct UnrecordArguments : PassInfoMixin<UnrecordArguments> {
  static void unrecord(MDNode &Node, StringRef Ours) {
    for (unsigned Index = 0; Index < Node.getNumOperands(); ++Index) {
      const auto *Line = dyn_cast_or_null<MDString>(Node.getOperand(Index));
      if (!Line || !Line->getString().contains(Ours))
        continue;
      auto [Before, After] = Line->getString().split(Ours);
      Node.replaceOperandWith(Index, MDString::get(Node.getContext(), (Before + After).str()));
    }
  }

  static PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    const char *Ours = std::getenv("MIRPIPE_ARGUMENTS");
    for (StringRef Name : {"llvm.commandline", "llvm.dbg.cu"})
      if (NamedMDNode *Nodes = M.getNamedMetadata(Name); Nodes && Ours)
        for (MDNode *Node : Nodes->operands())
          unrecord(*Node, Ours);
    return PreservedAnalyses::all();
  }

  static bool isRequired() { return true; }
};

void registerCallbacks(PassBuilder &Builder) {
  if (!Request::get())
    return;
  addSourceStage(Builder);
  Builder.registerPipelineStartEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(UnrecordArguments()); });
}

} // namespace
} // namespace mirpipe

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "mirpipe", "1", mirpipe::registerCallbacks};
}

// Takes the object in flight: LLVM writes it to buffers, the host rewrites it, and the result goes
// where LLVM would have written.
#include "session.h"

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/AsmPrinterHandler.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/MC/MCAssembler.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCELFObjectWriter.h>
#include <llvm/MC/MCObjectStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <cstdlib>
#include <mutex>

using namespace llvm;

namespace mirpipe {
namespace {

/// One of the files that the ELF writer makes.
struct HeldFile {
  SmallVector<char, 0> Bytes;
  raw_svector_ostream Buffer{Bytes};
  raw_pwrite_stream *Destination = nullptr;

  void deliver(StringRef Contents) const {
    if (Destination)
      *Destination << Contents;
  }
};

/// Gives the code of `-save-temps`, whose assembler chooses the padding for the module's processor,
/// where the printer would choose it for the one that each function is tuned for.
struct PadAsAssembler final : AsmPrinterHandler {
  PadAsAssembler(MCAssembler &Assembler, const MCSubtargetInfo &Processor)
      : Assembler(Assembler), Processor(Processor) {}

  void beginFunction(const MachineFunction *) override {}
  void endFunction(const MachineFunction *) override {}
  void endModule() override {
    for (MCSection &Section : Assembler)
      for (MCFragment &Fragment : Section)
        if (Fragment.getKind() == MCFragment::FT_Align && Fragment.hasAlignEmitNops())
          Fragment.setHasInstructions(Processor);
  }

  MCAssembler &Assembler;
  const MCSubtargetInfo &Processor;
};

/// The code generator's first pass, which is therefore finalised after the printer.
class Courier final : public ModulePass {
public:
  static inline char ID = 0;

  Courier(StringRef Obstacle, bool Optimises)
      : ModulePass(ID), Obstacle(Obstacle), Optimises(Optimises) {}

  StringRef getPassName() const override { return "mirpipe-courier"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  bool runOnModule(Module &) override { return false; }

  bool doInitialization(Module &M) override {
    Session &Current = Session::of(M, Optimises);
    if (!Current.isServed())
      return false;
    if (Obstacle.empty() && !(Printer && Printer->OutStreamer->isObj()))
      Obstacle = "the code is written as assembly text";
    Writer Out;
    Out.tag(Message::Generating);
    Out.text(Obstacle);
    Current.Host.send(Out.bytes());
    // Earlier stages may have edited the module, so the host ends this compile.
    if (!Obstacle.empty())
      Current.receive();
    MCAssembler &Assembler = static_cast<MCObjectStreamer &>(*Printer->OutStreamer).getAssembler();
    holdBack(Assembler);
    if (std::getenv("MIRPIPE_SAVES_TEMPS"))
      Printer->addAsmPrinterHandler(
          std::make_unique<PadAsAssembler>(Assembler, *Printer->TM.getMCSubtargetInfo()));
    Current.Printer = watchPrinter(*Printer);
    return Request::get()->StripsDebugInfo && StripDebugInfo(M);
  }

  bool doFinalization(Module &M) override {
    // After an error the compiler keeps no object.
    if (Session &Current = Session::of(M); Current.isServed() && !Printer->OutContext.hadError())
      exchange(Current);
    Session::end(M);
    return false;
  }

  AsmPrinter *Printer = nullptr;

private:
  /// The writer holds its stream by reference, so it is built again, before it has any contents.
  void holdBack(MCAssembler &Assembler) {
    auto *ELF = static_cast<ELFObjectWriter *>(&Assembler.getWriter());
    Object.Destination = &ELF->OS;
    Dwo.Destination = ELF->DwoOS;
    auto ForTarget = std::move(ELF->TargetObjectWriter);
    bool IsLittleEndian = ELF->IsLittleEndian;
    unsigned Flags = ELF->getELFHeaderEFlags();
    ELF->~ELFObjectWriter();
    ELF = new (ELF) ELFObjectWriter(std::move(ForTarget), Object.Buffer, IsLittleEndian);
    ELF->DwoOS = Dwo.Destination ? &Dwo.Buffer : nullptr;
    ELF->setELFHeaderEFlags(Flags);
    ELF->setAssembler(&Assembler);
  }

  void exchange(const Session &Current) {
    Writer Layout, Files;
    Layout.tag(Message::Layout);
    writeLayout(Layout, *Current.Printer);
    Current.Host.send(Layout.bytes());
    Files.tag(Message::Object);
    for (HeldFile *File : {&Object, &Dwo}) {
      Files.text(File->Buffer.str());
      SmallVector<char, 0>().swap(File->Bytes);
    }
    Current.Host.send(std::exchange(Files, {}).bytes());
    Reader Answer = Current.receive();
    Object.deliver(Answer.text());
    Dwo.deliver(Answer.text());
  }

  StringRef Obstacle;
  bool Optimises;
  HeldFile Object, Dwo;
};

/// The courier of the pipeline that this thread is building, which ends with the printer.
thread_local Courier *AwaitsPrinter = nullptr;

std::mutex TargetsLock;
/// Each target as it was registered, with its own way to create a printer.
std::map<const Target *, Target> Registered;

AsmPrinter *createPrinter(TargetMachine &TM, std::unique_ptr<MCStreamer> &&Streamer) {
  std::scoped_lock Guard(TargetsLock);
  AsmPrinter *Printer = Registered.at(&TM.getTarget()).createAsmPrinter(TM, std::move(Streamer));
  if (Courier *Waiting = std::exchange(AwaitsPrinter, nullptr))
    Waiting->Printer = Printer;
  return Printer;
}

} // namespace

void addCourier(TargetMachine &TM, legacy::PassManagerBase &Passes, StringRef Obstacle) {
  AwaitsPrinter = new Courier(Obstacle, TM.getOptLevel() != CodeGenOptLevel::None);
  Passes.add(AwaitsPrinter);
  std::scoped_lock Guard(TargetsLock);
  if (Registered.try_emplace(&TM.getTarget(), TM.getTarget()).second)
    TargetRegistry::RegisterAsmPrinter(const_cast<Target &>(TM.getTarget()), createPrinter);
}

} // namespace mirpipe

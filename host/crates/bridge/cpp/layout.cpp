// Finds the address of each instruction and global, and leaves no trace in the object.
//
// While the printer runs, an address is a fragment and an offset into it. Fragments have their
// offsets only between the assembler's last relaxation and its reset, and LLVM calls nobody then,
// except to evaluate expressions. So a fill of no bytes, whose size is `Probe`, reads them.
#include "bridge.h"

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/AsmPrinterHandler.h>
#include <llvm/MC/MCAssembler.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCExpr.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCValue.h>
#include <llvm/Target/TargetMachine.h>

#include <deque>

using namespace llvm;

namespace mirpipe {
namespace {

struct Extent {
  const MCFragment *First, *Last;
  uint32_t Start, End;
};

struct PrintedGlobal {
  const MCSymbol *Symbol;
  SmallVector<uint16_t, 2> FloatParameters;
};

/// The widths of a function's floating-point parameters, as far as each takes the next register.
SmallVector<uint16_t, 2> floatParameters(const GlobalValue &Global) {
  SmallVector<uint16_t, 2> Widths;
  if (const auto *Signature = dyn_cast<FunctionType>(Global.getValueType()))
    for (const Type *Parameter : Signature->params()) {
      if (Parameter->isIEEELikeFPTy())
        Widths.push_back(Parameter->getScalarSizeInBits());
      else if (!Parameter->isIntOrPtrTy() && !Parameter->isX86_FP80Ty())
        break;
    }
  return Widths;
}

struct PrintedFunction {
  const MachineFunction *Pending;
  std::vector<Extent> Code;
  std::vector<PrintedGlobal> Globals;
  StandIns Outlined;
};

/// The addresses, encoded with sections numbered by their place in `Sections`.
struct Addresses {
  Writer Encoded;
  MapVector<const MCSection *, Id> Sections;

  void section(const MCSection *Section) {
    Encoded.id(Section ? Sections.insert({Section, Sections.size()}).first->second : None);
  }

  void function(const PrintedFunction &Function, const MCAssembler &Assembler) {
    Encoded.number(Function.Code.size());
    uint64_t Previous = 0;
    for (const Extent &Each : Function.Code) {
      uint64_t Start = Assembler.getFragmentOffset(*Each.First) + Each.Start;
      uint64_t End = Assembler.getFragmentOffset(*Each.Last) + Each.End;
      // Inline assembly may end in another section.
      if (Each.First->getParent() != Each.Last->getParent() || End < Start)
        End = Start;
      section(Each.First->getParent());
      Encoded.integer(static_cast<int64_t>(Start - Previous));
      Encoded.number(End - Start);
      Previous = End;
    }
    Encoded.number(Function.Globals.size());
    for (const auto &[Symbol, FloatParameters] : Function.Globals) {
      uint64_t Offset = 0;
      bool Placed = Symbol->isInSection() && Assembler.getSymbolOffset(*Symbol, Offset);
      Encoded.text(Symbol->getName());
      section(Placed ? &Symbol->getSection() : nullptr);
      Encoded.number(Offset);
      Encoded.number(FloatParameters.size());
      for (uint16_t Width : FloatParameters)
        Encoded.number(Width);
    }
  }
};

} // namespace

struct Printing {
  std::deque<PrintedFunction> Printed;
  std::optional<Addresses> Found;
};

namespace {

class Probe final : public MCTargetExpr {
public:
  explicit Probe(Printing &State) : State(State) {}

private:
  Printing &State;

  bool evaluateAsRelocatableImpl(MCValue &Result, const MCAssembler *Assembler) const override {
    auto &[Printed, Found] = State;
    if (Assembler && Assembler->hasFinalLayout() && !Found) {
      Found.emplace();
      Found->Encoded.number(Printed.size());
      for (; !Printed.empty(); Printed.pop_front())
        Found->function(Printed.front(), *Assembler);
    }
    Result = MCValue::get(int64_t{0});
    return Assembler && Assembler->hasLayout();
  }
  void printImpl(raw_ostream &Stream, const MCAsmInfo *) const override { Stream << 0; }
  void visitUsedExpr(MCStreamer &) const override {}
  MCFragment *findAssociatedFragment() const override { return nullptr; }
};

class Watcher final : public AsmPrinterHandler {
public:
  Watcher(MCStreamer &Streamer, Printing &State) : Streamer(Streamer), State(State) {}

  void beginFunction(const MachineFunction *MF) override {
    auto &Printed = State.Printed;
    bool Expected = !Printed.empty() && Printed.back().Pending == MF;
    Current = Expected ? &Printed.back() : nullptr;
  }

  void endFunction(const MachineFunction *) override {
    if (Current) {
      Current->Pending = nullptr;
      Current->Code.shrink_to_fit();
    }
    Current = nullptr;
  }

  void beginInstruction(const MachineInstr *MI) override {
    // The members of a bundle share its extent, and so does the code that a call stands for.
    Members = Current ? Current->Outlined.lookup_or(MI, emitsCode(*MI)) : 0;
    for (; MI->isBundledWithSucc(); MI = MI->getNextNode())
      Members += emitsCode(*MI->getNextNode());
    Open.First = Streamer.getCurrentFragment();
    Open.Start = Streamer.getCurFragSize();
  }

  void endInstruction() override {
    Open.Last = Streamer.getCurrentFragment();
    Open.End = Streamer.getCurFragSize();
    if (Current)
      Current->Code.insert(Current->Code.end(), Members, Open);
  }

  void endModule() override {
    if (State.Printed.empty())
      return;
    MCContext &Context = Streamer.getContext();
    Streamer.pushSection();
    Streamer.switchSection(Context.getObjectFileInfo()->getDwarfAbbrevSection());
    Streamer.emitFill(*new (Context) Probe(State), 0);
    Streamer.popSection();
  }

private:
  MCStreamer &Streamer;
  Printing &State;
  PrintedFunction *Current = nullptr;
  Extent Open{};
  unsigned Members = 0;
};

} // namespace

std::shared_ptr<Printing> watchPrinter(AsmPrinter &Printer) {
  auto State = std::make_shared<Printing>();
  Printer.addAsmPrinterHandler(std::make_unique<Watcher>(*Printer.OutStreamer, *State));
  return State;
}

void expectFunction(Printing &State, const Snapshot &Function, StandIns Outlined) {
  auto &Printed = State.Printed;
  Printed.push_back({&Function.MF, {}, {}, std::move(Outlined)});
  for (const auto &Global : Function.Names.Globals)
    Printed.back().Globals.push_back(
        {Function.MF.getTarget().getSymbol(Global.second), floatParameters(*Global.second)});
}

void writeLayout(Writer &Out, const Printing &State) {
  const auto &Found = State.Found;
  Out.number(Found ? Found->Sections.size() : 0);
  if (!Found)
    return Out.number(0);
  // The ELF writer has made each section's ordinal its index in the file.
  for (const auto &Section : Found->Sections)
    Out.number(Section.first->getOrdinal());
  Out.append(Found->Encoded.bytes());
}

} // namespace mirpipe

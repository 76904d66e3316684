// A program of its own, behind `mirpipe target-tables`. It prints one LLVM target's registers and
// opcodes in the format that plugin-api's `TargetTables` reads and documents.

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

using namespace llvm;

namespace {

// LLVM counts registers and sub-register indices from 1, and the tables from 0.
unsigned position(unsigned Number) { return Number - 1; }

struct Run {
  unsigned Offset = 0;
  unsigned Bits = 0;
};

// The bits that a sub-register index selects; none if they are not one known run.
Run selected(const TargetRegisterInfo &TRI, unsigned Index) {
  constexpr unsigned Unknown = UINT16_MAX;
  const Run Result{TRI.getSubRegIdxOffset(Index), TRI.getSubRegIdxSize(Index)};
  return Result.Offset >= Unknown || Result.Bits >= Unknown ? Run{} : Result;
}

// The widest register around `Reg` that a debugger knows by the same number. That leaves out
// tuples, which have no number, and scalable vectors, which have their own.
MCRegister root(const TargetRegisterInfo &TRI, MCRegister Reg) {
  MCRegister Root = Reg;
  for (const MCRegister Super : TRI.superregs(Reg)) {
    const int64_t Number = TRI.getDwarfRegNum(Super, false);
    const int64_t Own = TRI.getDwarfRegNum(Root, false);
    const bool Same = Number >= 0 && (Own < 0 || Own == Number);
    if (Same && TRI.isSuperRegister(Root, Super) &&
        selected(TRI, TRI.getSubRegIndex(Super, Reg)).Bits != 0)
      Root = Super;
  }
  return Root;
}

unsigned widestClass(const TargetRegisterInfo &TRI, MCRegister Reg) {
  uint64_t Bits = 0;
  for (const TargetRegisterClass *Class : TRI.regclasses())
    if (Class->contains(Reg))
      Bits = std::max(Bits, TRI.getRegSizeInBits(*Class).getKnownMinValue());
  return Bits;
}

void printRegister(const TargetRegisterInfo &TRI, MCRegister Reg) {
  const MCRegister Root = root(TRI, Reg);
  const Run Place =
      Root == Reg ? Run{0, widestClass(TRI, Reg)} : selected(TRI, TRI.getSubRegIndex(Root, Reg));
  const int64_t Dwarf = TRI.getDwarfRegNum(Root, false);
  outs() << "register " << StringRef(TRI.getName(Reg)).lower() << ' ' << Place.Bits << ' '
         << position(Root.id()) << ' ' << Place.Offset << ' ' << (Dwarf < 0 ? UINT16_MAX : Dwarf);
  for (MCSubRegIndexIterator Sub(Reg, &TRI); Sub.isValid(); ++Sub)
    outs() << ' ' << position(Sub.getSubRegIndex()) << ':' << position(Sub.getSubReg().id());
  outs() << '\n';
}

void printMask(const TargetRegisterInfo &TRI, StringRef Name, const uint32_t *Mask) {
  const auto Preserved = [&](unsigned Reg) {
    return Reg < TRI.getNumRegs() && !MachineOperand::clobbersPhysReg(Mask, Reg);
  };
  outs() << "mask " << Name.lower();
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
    if (!Preserved(Reg))
      continue;
    outs() << ' ' << position(Reg);
    while (Preserved(Reg + 1))
      ++Reg;
    outs() << '-' << position(Reg);
  }
  outs() << '\n';
}

// LLVM puts most members of a tuple at offset 0, so only an index within one root is believed.
bool staysInRoot(const TargetRegisterInfo &TRI, unsigned Index) {
  return any_of(seq(1U, TRI.getNumRegs()), [&](unsigned Reg) {
    const MCRegister Sub = TRI.getSubReg(Reg, Index);
    return Sub.isValid() && root(TRI, Sub) == root(TRI, Reg);
  });
}

void printRegisterFile(const TargetRegisterInfo &TRI) {
  for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index) {
    const Run Place = staysInRoot(TRI, Index) ? selected(TRI, Index) : Run{};
    outs() << "index " << TRI.getSubRegIndexName(Index) << ' ' << Place.Offset << ' ' << Place.Bits
           << '\n';
  }
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
    printRegister(TRI, Reg);
  for (const auto [Name, Mask] : zip(TRI.getRegMaskNames(), TRI.getRegMasks()))
    printMask(TRI, Name, Mask);
  for (const TargetRegisterClass *Class : TRI.regclasses())
    outs() << "class " << StringRef(TRI.getRegClassName(Class)).lower() << ' '
           << TRI.getRegSizeInBits(*Class).getKnownMinValue() << '\n';
}

std::string properties(const MCInstrDesc &Desc) {
  const unsigned Opcode = Desc.getOpcode();
  // What inline assembly does is in its operands, so the opcode must allow for everything.
  const bool Asm = Opcode == TargetOpcode::INLINEASM || Opcode == TargetOpcode::INLINEASM_BR;
  const std::pair<char, bool> Letters[] = {
      {'m', Desc.isMetaInstruction() || Opcode == TargetOpcode::BUNDLE},
      {'c', Desc.isCall()},
      {'r', Desc.isReturn()},
      {'j', Desc.isBranch()},
      {'t', Desc.isTerminator()},
      {'b', Desc.isBarrier()},
      {'l', Desc.mayLoad() || Asm},
      {'s', Desc.mayStore() || Asm},
      {'e', Desc.hasUnmodeledSideEffects() || Asm},
  };
  std::string Result;
  for (const auto &[Letter, Holds] : Letters)
    if (Holds)
      Result += Letter;
  return Result;
}

void printOpcodes(const TargetInstrInfo &TII, StringRef Omitted) {
  std::map<StringRef, std::map<std::string, std::vector<StringRef>>> Stems;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode) {
    const StringRef Name = TII.getName(Opcode);
    if (!Omitted.empty() && Name.starts_with(Omitted))
      continue;
    const StringRef Stem = Name.take_until(isLower);
    Stems[Stem][properties(TII.get(Opcode))].push_back(Name.drop_front(Stem.size()));
  }
  outs() << "opcodes\n";
  for (const auto &[Stem, Groups] : Stems) {
    outs() << Stem;
    for (const auto &[Letters, Endings] : Groups)
      outs() << ' ' << Letters << ':' << join(Endings, ",");
    outs() << '\n';
  }
}

} // namespace

int main(int Count, char **Arguments) {
  if (Count != 3) {
    errs() << "usage: target-tables TRIPLE OMITTED-OPCODE-PREFIX\n";
    return 2;
  }
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  const Triple TheTriple(Triple::normalize(Arguments[1]));
  std::string Error;
  const Target *TheTarget = TargetRegistry::lookupTarget(TheTriple, Error);
  if (TheTarget == nullptr) {
    errs() << Error << '\n';
    return 1;
  }
  const std::unique_ptr<TargetMachine> Machine(
      TheTarget->createTargetMachine(TheTriple, "", "", TargetOptions(), std::nullopt));

  // Only a function has a subtarget, which owns the code generator's tables.
  LLVMContext Context;
  Module Holder("tables", Context);
  const Function *Probe = Function::Create(FunctionType::get(Type::getVoidTy(Context), false),
                                           Function::ExternalLinkage, "probe", Holder);
  const TargetSubtargetInfo &Subtarget = *Machine->getSubtargetImpl(*Probe);

  outs() << "mirpipe-target-tables 1\n# Generated from LLVM " << LLVM_VERSION_MAJOR << " for "
         << Arguments[1] << " by `mirpipe target-tables`. Do not edit.\n";
  printRegisterFile(*Subtarget.getRegisterInfo());
  printOpcodes(*Subtarget.getInstrInfo(), Arguments[2]);
  return 0;
}

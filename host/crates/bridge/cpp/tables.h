// A function's strings and debug metadata. Each entry is sent once, before its first use.
#pragma once

#include "wire.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/GlobalValue.h>
#include <llvm/MC/MCInstrInfo.h>

#include <vector>

namespace mirpipe {

/// The numbers by which IR prints the globals that have no name.
using GlobalNumbers = llvm::DenseMap<const llvm::GlobalValue *, unsigned>;

class Tables {
public:
  /// One inlined copy of a variable or label.
  template <typename Node> struct Entity {
    const Node *Declaration;
    const llvm::DILocation *Location;
  };

  Tables(const llvm::Function &F, const GlobalNumbers &Unnamed) : F(F), Unnamed(Unnamed) {}

  Id string(llvm::StringRef Text);
  Id global(const llvm::GlobalValue &Global);
  Id opcode(unsigned Opcode, const llvm::MCInstrInfo &Info);
  Id blockName(const llvm::BasicBlock *Block);
  Id scope(const llvm::DILocalScope *Scope, const llvm::DILocation *InlinedAt);
  Id location(const llvm::DILocation *Location);
  Id variable(const llvm::DILocalVariable *Variable, const llvm::DILocation *Location);
  Id label(const llvm::DILabel *Label, const llvm::DILocation *Location);

  /// The entries made since the last call.
  Writer takeNew();

  // By id.
  std::vector<const llvm::DILocation *> Locations;
  std::vector<Entity<llvm::DILocalVariable>> Variables;
  std::vector<Entity<llvm::DILabel>> Labels;
  /// By the id of their name.
  llvm::MapVector<Id, const llvm::GlobalValue *> Globals;

private:
  enum class Entry : uint8_t { End, String, Scope, Location, Variable, Label, Global };
  using Copy = std::pair<const llvm::MDNode *, const llvm::DILocation *>;

  Id addScope(Copy Scope, Id Parent);
  Id addLocation(const llvm::DILocation *Location, Id Scope);
  Id file(const llvm::DIFile *File);
  unsigned node(const llvm::MDNode *Node);

  const llvm::Function &F;
  const GlobalNumbers &Unnamed;
  Writer New;
  Id ScopeCount = 0;
  llvm::StringMap<Id> Strings;
  /// Of scopes, variables and labels.
  llvm::DenseMap<Copy, Id> Copies;
  /// Of locations, files and globals.
  llvm::DenseMap<const void *, Id> Ids;
  llvm::DenseMap<unsigned, Id> Opcodes;
  llvm::DenseMap<const llvm::MDNode *, unsigned> Nodes;
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> BlockNumbers;
};

} // namespace mirpipe

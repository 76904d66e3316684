// Has a linker load the bridge as a pass plugin too, so that the shadows are watched while the link
// optimises. GNU ld has no option for that, so the preloaded bridge stands in for the constructor
// through which each linker hands LLVM its settings. The build gives it LLVM's symbol version.
#include "session.h"

#include <llvm/LTO/Config.h>

#include <dlfcn.h>

using namespace llvm;

namespace mirpipe {

#define LTO_CONSTRUCTOR(Kind)                                                                      \
  "_ZN4llvm3lto3LTO" Kind "ENS0_6ConfigENS0_11ThinBackendEjNS1_7LTOKindE"

// The C++ ABI passes the settings and the backend by address, and has two names for a constructor.
using Constructor = void(void *Self, lto::Config &Settings, void *Backend, unsigned Jobs, int Kind);
LLVM_ATTRIBUTE_VISIBILITY_DEFAULT Constructor constructWhole __asm__(LTO_CONSTRUCTOR("C1"));
LLVM_ATTRIBUTE_VISIBILITY_DEFAULT Constructor constructBase __asm__(LTO_CONSTRUCTOR("C2"));

void constructBase(void *Self, lto::Config &Settings, void *Backend, unsigned Jobs, int Kind) {
  Dl_info Own;
  if (Request::get() && dladdr(reinterpret_cast<void *>(&Request::get), &Own))
    Settings.PassPlugins.emplace_back(Own.dli_fname);
  auto *Real = reinterpret_cast<Constructor *>(dlsym(RTLD_NEXT, LTO_CONSTRUCTOR("C2")));
  Real(Self, Settings, Backend, Jobs, Kind);
}

void constructWhole(void *Self, lto::Config &Settings, void *Backend, unsigned Jobs, int Kind) {
  constructBase(Self, Settings, Backend, Jobs, Kind);
}

} // namespace mirpipe

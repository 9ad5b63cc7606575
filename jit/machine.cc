#include "jit/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

namespace hone::jit {

Machine HostMachine() {
  Machine machine{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    (feature.second ? machine.features : machine.absent).push_back(feature.first().str());
  }
  std::ranges::sort(machine.features);
  std::ranges::sort(machine.absent);
  return machine;
}

}  // namespace hone::jit

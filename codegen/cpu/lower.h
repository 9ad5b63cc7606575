// Schedule to loop IR, for a CPU.
#pragma once

#include <vector>

#include "codegen/abi.h"
#include "codegen/loop_ir/loop_ir.h"
#include "search_spaces/legality.h"

namespace hone {

struct LoweredKernel {
  std::vector<ir::Function> functions;  // hone_entry, then hone_prepare if there are constants
  MemoryNeeds memory;
};

LoweredKernel LowerForCpu(const Program& program, const ScheduledGraph& scheduled, const Target& target);

}  // namespace hone

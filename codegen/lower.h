// Schedule to loop IR.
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

// Throws Error if the schedule is not legal.
LoweredKernel Lower(const Program& program, const Target& target, const Schedule& schedule);

}  // namespace hone

// What the two sides of a GPU launch agree on.
#pragma once

#include <vector>

#include "codegen/loop_ir/loop_ir.h"

namespace hone {

// Kernel i of the device module is launch i.
std::vector<const ir::Launch*> Launches(const ir::Function& function);

struct KernelParameter {
  int buffer = 0;
  bool read = false;
  bool written = false;
};

// The buffers that the launch's body takes from outside, in the order they are passed.
std::vector<KernelParameter> KernelParameters(const ir::Function& function, const ir::Launch& launch);

}  // namespace hone

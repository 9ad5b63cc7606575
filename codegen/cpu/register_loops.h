#pragma once

#include "codegen/cpu/nest.h"
#include "codegen/loop_ir/builder.h"

namespace hone {

// Emits the last level of `nest`: the loops over register tiles in its box, each tile's reduction, and
// its epilogue. Tails and borders get code of their own.
void EmitRegisterLoops(ir::Builder& builder, const Nest& nest);

}  // namespace hone

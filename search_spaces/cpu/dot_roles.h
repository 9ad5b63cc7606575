#pragma once

#include <optional>

#include "search_spaces/graph/stage_graph.h"
#include "search_spaces/target.h"

namespace hone {

// How a stage's term maps onto a dot-product instruction, whose groups run along the stage's last axis.
struct DotRoles {
  const DotInstruction* instruction = nullptr;
  int vector = 0;  // the operand along the vector axis, which is staged with each group in one word
  int scalar = 0;  // the other, whose groups are contiguous as it lies
  bool vector_first = false;
};

// Nothing if the hardware has no instruction for the term, or the operands do not lie as it needs.
std::optional<DotRoles> FindDotRoles(const StageGraph& graph, const Stage& stage, int vector_axis,
                                     const Hardware& hardware);

}  // namespace hone

#include "search_spaces/cpu/dot_roles.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/legality.h"
#include "search_spaces/text.h"

namespace hone {

std::optional<DotRoles> FindDotRoles(const StageGraph& graph, const Stage& stage, int vector_axis,
                                     const Hardware& hardware) {
  const std::vector<Expr> operands = Operands(stage);
  if (!IsProductOfTwoLoads(stage) || vector_axis < 0 || !stage.IsSpatial(vector_axis)) return std::nullopt;
  const int depth = Count(stage.axes) - 1;
  DotRoles roles{.vector = static_cast<int>(operands[1]->axis_mask >> vector_axis & 1)};
  roles.scalar = 1 - roles.vector;
  const Node& vector = *operands[roles.vector];
  const Node& scalar = *operands[roles.scalar];
  const Index address = graph.Address(scalar);
  if (!graph.Address(vector).Uses(vector_axis) || !graph.Address(vector).Uses(depth) ||
      !CanStage(graph, stage, vector) || (scalar.axis_mask >> vector_axis & 1) != 0 ||
      address.Coefficient(depth) != 1 || address.UsesInQuotient(depth) ||
      std::ranges::any_of(scalar.guards, [&](const Index& guard) { return guard.Uses(depth); })) {
    return std::nullopt;
  }
  const std::pair types(graph.tensors[scalar.id].type, graph.tensors[vector.id].type);
  for (const DotInstruction& instruction : DotInstructions()) {
    const auto present = [&](const std::string& feature) {
      return std::ranges::count(hardware.features, feature) > 0;
    };
    roles.instruction = &instruction;
    roles.vector_first = types != std::pair(instruction.first, instruction.second);
    if (roles.vector_first && types != std::pair(instruction.second, instruction.first)) continue;
    if (std::ranges::any_of(Split(instruction.features, ','), present)) return roles;
  }
  return std::nullopt;
}

}  // namespace hone

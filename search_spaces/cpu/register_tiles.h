// The register tiles worth trying for a stage, and a model of what each costs.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "search_spaces/asker.h"
#include "search_spaces/graph/access_pattern.h"
#include "search_spaces/schedule.h"
#include "search_spaces/target.h"

namespace hone {

struct RegisterTile {
  int vector_axis = -1;
  int lanes = 1;
  int64_t vectors = 1;                     // along the vector axis; 1 if that is reduced
  std::array<int, 2> row_axes = {-1, -1};  // spatial axes that the tile also spans
  std::array<int64_t, 2> rows = {1, 1};
  int dot_operand = -1;  // with a dot-product instruction, the operand that must be staged
  int group = 1;         // points of the last axis in one instruction
  double cycles = 0;     // modelled, for the whole stage

  int64_t SizeAlong(int axis) const {
    if (axis == vector_axis) return vectors * lanes;
    return axis == row_axes[0] ? rows[0] : (axis == row_axes[1] ? rows[1] : 1);
  }
};

// Every tile that fits the registers and that the model puts within reach of the best, best first.
std::vector<RegisterTile> ListRegisterTiles(const StageGraph& graph, const Stage& stage,
                                            const AccessPattern& pattern, const Target& target);

// Asks for one of `tiles` and for the unrolling of the reduction, and writes both to `schedule`, whose
// only level is then the register tile.
const RegisterTile& ChooseRegisterTile(const Stage& stage, const AccessPattern& pattern,
                                       const InstructionSet& isa, const std::vector<RegisterTile>& tiles,
                                       const Asker& ask, StageSchedule& schedule);

}  // namespace hone

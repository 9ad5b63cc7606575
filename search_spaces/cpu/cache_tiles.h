// The rules for a stage's cache tile, its loop orders and the staging of its operands.
#pragma once

#include <cstdint>
#include <vector>

#include "search_spaces/cpu/register_tiles.h"
#include "search_spaces/target.h"

namespace hone {

// Where a stage's own levels start.
struct Enclosure {
  std::vector<int64_t> sizes;      // of the enclosing tile
  int levels = 0;                  // above it
  bool threaded = false;           // whether one of them is
  bool in_group = false;           // whether the innermost of them is a tile of several stages
  bool internal = false;           // whether the stage's own result stays inside that tile
  std::vector<int> fresh_tensors;  // those computed inside that tile
};

// `schedule` has its register tile. Adds a cache level above it where that is useful, and stagings.
void ChooseCacheTile(const Stage& stage, const AccessPattern& pattern, const RegisterTile& tile,
                     const Hardware& hardware, const Enclosure& enclosure, const Asker& ask,
                     StageSchedule& schedule);

// Asks for the size of tiles that cut `extent` about evenly, in multiples of `grain`. The preferred
// size is at most about `wanted`. Sizes under `least` are not offered.
int64_t ChooseEvenTile(const Asker& ask, std::string_view name, std::string_view about, int64_t extent,
                       int64_t grain, int64_t wanted, int64_t least);

}  // namespace hone

// Where a stage's loads and stores go.
#pragma once

#include <map>
#include <span>

#include "codegen/loop_ir/loop_ir.h"

namespace hone {

// A tensor, a tile of it, or a copy in another layout.
struct View {
  int buffer = 0;
  Index offset;         // over the stage's axes
  Index base;           // over loop counters
  bool padded = false;  // it has room, and zeros, past the ends of the tile and wherever a guard fails

  bool streaming = false;  // stores go past the caches where they can

  ir::Address At(std::span<const Index> coordinates) const {
    return {buffer, offset.Substitute(coordinates) + base};
  }
};

// For each load of a stage.
using Views = std::map<const Node*, View>;

}  // namespace hone

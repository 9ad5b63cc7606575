// The loops of the levels above the register tile.
#pragma once

#include <functional>
#include <string>

#include "codegen/cpu/nest.h"
#include "codegen/loop_ir/builder.h"

namespace hone {

// A loop over the pieces of `span`, each `size` long but for the last. It stops before any of the numbers
// `ends`.
void EmitTileLoop(ir::Builder& builder, const std::string& name, const Span& span, int64_t size,
                  const std::function<void(const Span&)>& body, std::vector<Index> ends = {});

// How many tasks the level runs as: 1 unless it is bound to threads.
int64_t CountTasks(const Nest& nest, const TileLevel& level, int threads);

// Shares the level's tiles among tasks, in runs of consecutive tiles. The nest's box is whole.
void EmitThreadLevel(ir::Builder& builder, const Nest& nest, const TileLevel& level, int threads,
                     const std::function<void(const std::vector<Span>&)>& body);

}  // namespace hone

// Which tile of a whole stage a block takes.
#pragma once

#include "codegen/loop_ir/builder.h"
#include "search_spaces/graph/stage_graph.h"
#include "search_spaces/schedule.h"

namespace hone {

int64_t CountTiles(const Stage& host, const StageSchedule& schedule);

// Where tile `number` starts along each spatial axis.
std::vector<Index> TileStarts(ir::Builder& builder, const Stage& host, const StageSchedule& schedule,
                              const Index& number);

}  // namespace hone

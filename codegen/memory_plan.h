// Hands out the parts of a kernel's constants and workspace.
#pragma once

#include <map>
#include <string>

#include "codegen/abi.h"
#include "codegen/loop_ir/builder.h"
#include "search_spaces/graph/stage_graph.h"

namespace hone {

class MemoryPlan {
 public:
  // `entry` builds hone_entry, and `prepare` hone_prepare.
  MemoryPlan(const Program& program, const StageGraph& graph, ir::Builder& entry, ir::Builder& prepare,
             bool scalars_by_value = false);

  // The entry's buffer for the whole of a tensor, row-major. A const input is copied by `prepare`.
  int Whole(int tensor);

  // A new buffer of the entry's, in the constants, the workspace or each thread's part of it.
  int Allocate(const std::string& name, ScalarType type, int64_t elements, ir::Place place);

  // The buffer through which `prepare` reads a const input.
  int ConstantSource(int tensor);

  // Thread buffers handed out so far are dead, and `tasks` threads will use the next ones.
  void StartThreads(int64_t tasks);

  // Writes the place of the threads' parts to `entry`.
  MemoryNeeds Finish(ir::Function& entry) const;

 private:
  const Program& program_;
  const StageGraph& graph_;
  ir::Builder& entry_;
  ir::Builder& prepare_;
  bool scalars_by_value_;
  std::map<int, int> whole_;
  std::map<ir::Place, int64_t> used_bytes_;
  int64_t tasks_ = 1;
  int64_t most_tasks_ = 0;
  int64_t most_thread_bytes_ = 0;
};

}  // namespace hone

// The knobs that rewrite the stage graph, which every kind of target shares.
#pragma once

#include <cstdint>
#include <vector>

#include "search_spaces/asker.h"
#include "search_spaces/graph/group.h"
#include "search_spaces/schedule.h"

namespace hone {

struct GraphVariant {
  Rewrites rewrites;
  StageGraph graph;
  std::vector<Group> groups;
};

class GraphChoices {
 public:
  // `workers` is how many independent pieces of work keep the target busy.
  GraphChoices(const Program& program, int64_t workers);

  // The answers identify a variant.
  std::vector<int64_t> Ask(const Asker& ask) const;
  GraphVariant Build(const std::vector<int64_t>& answers) const;

 private:
  struct Inlining {
    int tensor;
    bool preferred;
    bool open;  // whether it is a knob
  };

  void FindSplit(const StageGraph& graph, int64_t workers);

  StageGraph graph_;
  std::vector<Inlining> inlinings_;
  bool can_group_ = false;
  int split_tensor_ = -1;
  std::vector<int64_t> split_parts_;
  int64_t preferred_parts_ = 1;
};

}  // namespace hone

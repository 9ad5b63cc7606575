// The knobs that rewrite the stage graph, which every kind of target shares.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "search_spaces/asker.h"
#include "search_spaces/graph/access_pattern.h"
#include "search_spaces/graph/group.h"
#include "search_spaces/schedule.h"

namespace hone {

struct GraphVariant {
  Rewrites rewrites;
  StageGraph graph;
  std::vector<Group> groups;
  std::vector<AccessPattern> patterns;  // for each stage

  // Names a stage's knobs after its tensor, if there are several stages.
  Asker AskerFor(int stage, const Asker& ask) const;
};

// What differs between kinds of target.
struct GraphPolicy {
  // Writing an element and reading it back costs about this many instructions.
  double round_trip_cost = 4;
  // A reduction may be split into at most this many parts.
  int64_t most_parts = 1;
  // How many parts suit a reduction with so many results, along an axis of this extent, of so many points.
  std::function<int64_t(double results, int64_t extent, double points)> parts;
  // With this many results a reduction that can run in a favoured group is better off there than split.
  double results_for_a_group = INFINITY;
  // Whether computing the group in tiles is expected to pay.
  std::function<bool(const StageGraph&, const Group&)> favours = [](const StageGraph&, const Group&) {
    return true;
  };
  // Whether the online form of a group's maximum and sums is expected to pay.
  std::function<bool(const StageGraph&, const Group&)> favours_online = [](const StageGraph&, const Group&) {
    return false;
  };
  // Fuses more axes of a whole stage, after the seamless ones.
  std::function<void(GraphVariant&, int stage)> fuse = [](GraphVariant&, int) {};
};

// Applies FuseAxes and notes it.
bool Fuse(GraphVariant& variant, int stage, int axis, bool seamless_only);

class GraphChoices {
 public:
  GraphChoices(const Program& program, GraphPolicy policy);

  // The variant lives as long as this object.
  const GraphVariant& Choose(const Asker& ask);

 private:
  struct Inlining {
    int tensor;
    bool preferred;
    bool open;  // whether it is a knob
  };

  void FindOnline(const StageGraph& graph);
  void FindSplit(const StageGraph& graph);
  GraphVariant Build(const std::vector<int64_t>& answers) const;

  GraphPolicy policy_;
  StageGraph graph_;
  std::vector<Inlining> inlinings_;
  std::vector<int> maxima_;  // the tensors of those that can run online
  bool prefers_online_ = true;
  bool can_group_ = false;
  bool prefers_groups_ = true;
  int split_tensor_ = -1;
  std::vector<int64_t> split_parts_;
  int64_t preferred_parts_ = 1;
  std::map<std::vector<int64_t>, GraphVariant> variants_;
};

}  // namespace hone

#include "search_spaces/graph/verifier.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

using Fault = std::optional<std::string>;

class Verifier {
 public:
  explicit Verifier(const StageGraph& graph) : graph_(graph), writers_(graph.tensors.size(), -1) {}

  Fault Run() {
    if (Fault fault = FindWriters()) return fault;
    for (int position = 0; position < Count(graph_.stages); ++position) {
      if (Fault fault = CheckHost(position)) return fault;
      for (const int tensor : graph_.stages[position].reads) {
        const std::string_view problem = ProblemWithRead(position, tensor);
        if (problem.empty()) continue;
        return fmt::format("'{}' reads '{}' {}", NameOf(graph_.stages[position].tensor), NameOf(tensor),
                           problem);
      }
    }
    return std::nullopt;
  }

 private:
  const std::string& NameOf(int tensor) const { return graph_.tensors[tensor].name; }

  Fault FindWriters() {
    for (int position = 0; position < Count(graph_.stages); ++position) {
      const int tensor = graph_.stages[position].tensor;
      if (graph_.tensors[tensor].IsGiven()) return fmt::format("the input '{}' is written", NameOf(tensor));
      if (writers_[tensor] >= 0) return fmt::format("'{}' is written twice", NameOf(tensor));
      writers_[tensor] = position;
    }
    for (int tensor = 0; tensor < Count(writers_); ++tensor) {
      const Tensor& about = graph_.tensors[tensor];
      if (about.role == Role::kOutput && about.Elements() > 0 && writers_[tensor] < 0)
        return fmt::format("the output '{}' is never written", about.name);
    }
    return std::nullopt;
  }

  Fault CheckHost(int position) const {
    const Stage& stage = graph_.stages[position];
    if (!stage.stepping) return std::nullopt;
    const int host = writers_[stage.stepping->host];
    if (host <= position || graph_.stages[host].stepping)
      return fmt::format("the loop of '{}' has no host after it", NameOf(stage.tensor));
    if (graph_.tensors[stage.tensor].role != Role::kTemporary)
      return fmt::format("the output '{}' is written at every step of a loop", NameOf(stage.tensor));
    return std::nullopt;
  }

  // Empty if there is none.
  std::string_view ProblemWithRead(int position, int tensor) const {
    // Only a guarded load, which touches nothing, can name an empty tensor.
    if (graph_.tensors[tensor].IsGiven() || graph_.tensors[tensor].Elements() == 0) return {};
    if (writers_[tensor] < 0) return "although nothing writes it";
    const Stage& reader = graph_.stages[position];
    const Stage& writer = graph_.stages[writers_[tensor]];
    const bool written_earlier = writers_[tensor] < position;
    if (!writer.stepping) return written_earlier ? "" : "before it is written";

    // The whole loop runs just before its host, wherever its stages stand in the list.
    const bool carried = writer.stepping->initial.has_value();
    if (reader.tensor == writer.stepping->host) return carried ? "" : "when only its last step is left";
    if (!reader.stepping || reader.stepping->host != writer.stepping->host) return "from outside its loop";
    if (carried) return reader.stepping->running == tensor && !written_earlier ? "" : "before it is complete";
    if (!written_earlier) return "before it is written";
    return StaysInStep(reader, writer) ? "" : "outside the step that is written";
  }

  static bool StaysInStep(const Stage& reader, const Stage& writer) {
    const int axis = writer.SteppedAxis();
    if (axis < 0 || !writer.IsSpatial(axis)) return true;
    if (reader.SteppedAxis() < 0) return false;
    const auto dimension = std::ranges::find(writer.subscripts, Index::Variable(axis));
    bool stays = dimension != writer.subscripts.end();
    ForEachNode(reader, [&](const Expr& node) {
      if (!stays || node->op != Op::kLoad || node->id != writer.tensor) return;
      stays = node->indices[dimension - writer.subscripts.begin()].AsVariable() == reader.SteppedAxis();
    });
    return stays;
  }

  const StageGraph& graph_;
  std::vector<int> writers_;  // for each tensor, its stage or -1
};

}  // namespace

std::optional<std::string> FindFault(const StageGraph& graph) { return Verifier(graph).Run(); }

std::optional<std::string> FindFault(const StageGraph& graph, std::span<const Group> groups) {
  std::vector<bool> readable(graph.tensors.size(), true);
  for (const Stage& stage : graph.stages) readable[stage.tensor] = false;
  for (const Group& group : groups) {
    // Within a group the stages keep their order, which is checked above.
    for (const auto& [position, axes] : group.axes) readable[graph.stages[position].tensor] = true;
    for (const auto& [position, axes] : group.axes) {
      const Stage& stage = graph.stages[position];
      for (const int tensor : stage.reads) {
        if (readable[tensor]) continue;
        return fmt::format("'{}' reads '{}' before its group has run, or outside its group's tiles",
                           graph.tensors[stage.tensor].name, graph.tensors[tensor].name);
      }
    }
    for (const auto& [position, axes] : group.axes) {
      const int tensor = graph.stages[position].tensor;
      readable[tensor] = position == group.host || graph.tensors[tensor].role == Role::kOutput;
    }
  }
  return std::nullopt;
}

}  // namespace hone

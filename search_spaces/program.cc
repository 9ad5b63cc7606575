#include "search_spaces/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

void AppendNode(const Node& node, std::string& text) {
  const auto axis_name = [](int axis) { return fmt::format("i{}", axis); };
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "({}.{}", Traits(node.op).name, Name(node.type));
  if (node.op == Op::kConstant) fmt::format_to(out, " {}", node.constant);
  if (node.op == Op::kLoad) fmt::format_to(out, " t{}", node.id);
  if (node.op == Op::kConvert) fmt::format_to(out, " {}", Name(node.storage));
  if (node.op == Op::kReduce)
    fmt::format_to(out, " {} {}", Traits(node.combiner).name, fmt::join(node.axes, ","));
  for (const Index& index : node.indices) fmt::format_to(out, " [{}]", index.ToString(axis_name));
  for (const Expr& operand : node.operands) AppendNode(*operand, text);
  text += ')';
}

// The share of points at which every guard among the factors of `term` holds, from a fixed sample.
double UnpaddedShare(const Node& term, std::span<const Axis> axes) {
  std::vector<Index> guards = term.guards;
  if (term.op == Op::kMultiply) {
    for (const Expr& factor : term.operands)
      guards.insert(guards.end(), factor->guards.begin(), factor->guards.end());
  }
  if (guards.empty()) return 1;
  constexpr int kSamples = 1 << 15;
  std::mt19937_64 random(axes.size());
  std::vector<int64_t> point(axes.size());
  int inside = 0;
  for (int sample = 0; sample < kSamples; ++sample) {
    for (size_t i = 0; i < axes.size(); ++i) {
      point[i] = static_cast<int64_t>(random() >> 1) % std::max<int64_t>(axes[i].extent, 1);
    }
    inside +=
        std::ranges::all_of(guards, [&](const Index& guard) { return guard.Evaluate(point) >= 0; }) ? 1 : 0;
  }
  return static_cast<double>(inside) / kSamples;
}

double Operations(const Node& node, std::span<const Axis> axes) {
  double count = node.op > Op::kConvert ? Points(node.axis_mask, axes) : 0;
  for (const Expr& operand : node.operands) count += Operations(*operand, axes);
  if (node.op != Op::kReduce) return count;
  uint64_t mask = node.axis_mask;
  for (const int axis : node.axes) mask |= uint64_t{1} << axis;
  return (count + Points(mask, axes)) * UnpaddedShare(*node.operands[0], axes);
}

}  // namespace

int64_t Tensor::Elements() const {
  int64_t count = 1;
  for (const int64_t extent : shape) count = CheckedMultiply(count, extent);
  return count;
}

std::string Tensor::TypeText() const {
  return shape.empty() ? std::string(Name(type)) : fmt::format("{}[{}]", Name(type), fmt::join(shape, ", "));
}

std::vector<int> Program::WithRole(Role role) const {
  std::vector<int> found;
  for (int i = 0; i < Count(tensors); ++i) {
    if (tensors[i].role == role) found.push_back(i);
  }
  return found;
}

std::vector<int> Program::Arguments() const {
  std::vector<int> arguments;
  for (int i = 0; i < Count(tensors); ++i) {
    if (IsOpaque() ? tensors[i].role != Role::kConstant : tensors[i].role == Role::kInput)
      arguments.push_back(i);
  }
  if (IsOpaque()) return arguments;
  std::ranges::copy(WithRole(Role::kOutput), std::back_inserter(arguments));
  return arguments;
}

std::vector<Interval> Ranges(std::span<const Axis> axes) {
  std::vector<Interval> ranges;
  for (const Axis& axis : axes) ranges.push_back({0, axis.extent - 1});
  return ranges;
}

double Points(uint64_t axis_mask, std::span<const Axis> axes) {
  double points = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    if ((axis_mask >> i & 1) != 0) points *= static_cast<double>(axes[i].extent);
  }
  return points;
}

std::string NormalText(const Program& program) {
  std::string text;
  for (const Tensor& tensor : program.tensors) {
    text += fmt::format("{} {}\n", static_cast<int>(tensor.role), tensor.TypeText());
  }
  for (const Definition& definition : program.definitions) {
    text += fmt::format("t{}", definition.tensor);
    for (const Axis& axis : definition.axes) text += fmt::format(" {}", axis.extent);
    AppendNode(*definition.value, text);
    text += '\n';
  }
  return text;
}

Work CountWork(const Program& program) {
  Work work;
  for (const Tensor& tensor : program.tensors) {
    if (tensor.role != Role::kTemporary) work.bytes += static_cast<double>(tensor.SizeBytes());
  }
  for (const Definition& definition : program.definitions) {
    work.operations += Operations(*definition.value, definition.axes);
  }
  return work;
}

}  // namespace hone

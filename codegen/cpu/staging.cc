#include "codegen/cpu/staging.h"

#include <algorithm>
#include <numeric>

#include "codegen/abi.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int64_t kAliasingBytes = 1024;
constexpr int64_t kVectorsPerCopyStep = 4;

// The operand's axes, in the order it lies in memory.
std::vector<int> SourceOrder(const Nest& nest, const Node& operand) {
  const Index& offset = nest.views.at(&operand).offset;
  std::vector<int> axes;
  for (int axis = 0; axis < Count(nest.box); ++axis) {
    if ((operand.axis_mask >> axis & 1) != 0) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int axis) { return std::abs(offset.Coefficient(axis)); });
  return axes;
}

void LayOutPanels(const Nest& nest, std::vector<int> axes, StagingPlan& plan) {
  const int vector_axis = nest.schedule->vector_axis;
  const int64_t width = nest.schedule->levels.back().sizes[vector_axis];
  const std::vector<int>& loops = nest.schedule->levels.back().order;
  std::ranges::stable_sort(axes, {}, [&](int axis) -> int64_t {
    if (nest.stage->IsSpatial(axis)) return axis == vector_axis ? -1 : -2;
    return std::ranges::find(loops, axis) - loops.begin();
  });
  plan.view = {.offset = Index::Variable(vector_axis).Remainder(width), .padded = true};
  plan.elements = width;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t step = *axis == vector_axis ? width : 1;
    plan.view.offset = plan.view.offset + Index::Variable(*axis).Quotient(step) * plan.elements;
    plan.view.base = plan.view.base - plan.box[*axis].start.Quotient(step) * plan.elements;
    plan.elements = CheckedMultiply(plan.elements, CeilDiv(plan.box[*axis].size, step));
  }
}

void LayOutRows(std::vector<int> axes, int inner, ScalarType type, StagingPlan& plan) {
  std::ranges::stable_partition(axes, [&](int axis) { return axis != inner; });
  plan.elements = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Span& span = plan.box[*axis];
    plan.view.offset = plan.view.offset + Index::Variable(*axis) * plan.elements;
    plan.view.base = plan.view.base - span.start * plan.elements;
    plan.elements =
        CheckedMultiply(plan.elements, *axis == inner ? PaddedRowLength(span.size, type) : span.size);
  }
}

// Reads the source in its own order, a few vectors or a transposed square at a time.
void ScheduleCopy(const Nest& nest, const std::vector<int>& source_order, int inner, bool panels, int threads,
                  StagingPlan& plan) {
  const auto fit = [&](int axis, int64_t size) { return std::gcd(size, plan.box[axis].grain); };
  StageSchedule& schedule = plan.schedule;
  schedule.lanes = static_cast<int>(fit(inner, nest.schedule->lanes));
  schedule.vector_axis = schedule.lanes > 1 ? inner : -1;
  TileLevel level{Binding::kUnrolled, std::vector<int64_t>(plan.box.size(), 1), source_order};
  for (int axis = 0; axis < Count(plan.box); ++axis) {
    if (std::ranges::count(source_order, axis) == 0) level.order.insert(level.order.begin(), axis);
  }
  const int adjacent = source_order.back();
  if (adjacent != inner) {
    level.sizes[inner] = schedule.lanes;
    level.sizes[adjacent] = plan.copy.value->op == Op::kPack ? 1 : fit(adjacent, schedule.lanes);
  } else {
    level.sizes[inner] =
        panels ? nest.schedule->levels.back().sizes[inner] : fit(inner, kVectorsPerCopyStep * schedule.lanes);
  }
  schedule.levels = {level};
  if (threads == 1) return;

  const auto steps = [&](int axis) { return CeilDiv(plan.box[axis].size, level.sizes[axis]); };
  const auto ample =
      std::ranges::find_if(source_order, [&](int axis) { return steps(axis) >= int64_t{4} * threads; });
  const int shared =
      ample != source_order.end() ? *ample : *std::ranges::max_element(source_order, {}, steps);
  TileLevel shares{Binding::kCpuThread, {}, level.order};
  for (const Span& span : plan.box) shares.sizes.push_back(span.size);
  shares.sizes[shared] = CeilDiv(steps(shared), threads) * level.sizes[shared];
  schedule.levels.insert(schedule.levels.begin(), std::move(shares));
}

// Makes the copy's last axis count groups, and its value a word of one.
void PackGroups(int size, StagingPlan& plan) {
  const int depth = Count(plan.box) - 1;
  const int64_t extent =
      std::exchange(plan.copy.axes[depth].extent, CeilDiv(plan.copy.axes[depth].extent, size));
  Span& span = plan.box[depth];
  span = {span.start.Quotient(size), span.ends, CeilDiv(span.size, size), span.grain / size};
  for (Index& end : span.ends) end = (end + (size - 1)).Quotient(size);
  plan.copy_axes[depth] = plan.copy_axes[depth].Quotient(size);
  plan.type = ScalarType::kI32;

  const View source = std::exchange(plan.sources, {}).begin()->second;
  Node word{.op = Op::kPack, .type = plan.type};
  std::vector<Index> axes = Variables(depth + 1);
  for (int part = 0; part < size; ++part) {
    axes[depth] = Index::Variable(depth) * size + part;
    Node load = *SubstituteAxes(plan.copy.value, axes);
    load.guards = {Index(extent - 1) - axes[depth]};
    if (extent % size == 0) load.guards.clear();
    plan.sources[word.operands.emplace_back(Make(std::move(load))).get()] = {
        source.buffer, source.offset.Substitute(axes), source.base};
  }
  plan.copy.value = Make(std::move(word));
}

}  // namespace

int64_t PaddedRowLength(int64_t elements, ScalarType type) {
  if (elements * Bytes(type) < 4 * kBufferAlignment) return elements;
  const int64_t bytes = RoundUp(elements * Bytes(type), kBufferAlignment);
  return (bytes % kAliasingBytes == 0 ? bytes + kBufferAlignment : bytes) / Bytes(type);
}

StagingPlan PlanStaging(const Nest& nest, int position, ScalarType type, int threads) {
  const Expr operand = Operands(*nest.stage)[position];
  StagingPlan plan{.type = type,
                   .copy_axes = Variables(Count(nest.box)),
                   .copy = {.axes = nest.stage->axes, .spatial = Count(nest.box), .value = operand},
                   .box = nest.box,
                   .sources = {{operand.get(), nest.views.at(operand.get())}}};
  if (nest.dot && nest.dot->vector == position) PackGroups(nest.dot->instruction->Group(), plan);
  const std::vector<int> axes = SourceOrder(nest, *operand);
  for (int axis = 0; axis < Count(plan.box); ++axis) {
    if (std::ranges::count(axes, axis) == 0) plan.box[axis] = Span::Whole(plan.copy.axes[axis].extent = 1);
  }
  const int vector_axis = nest.schedule->vector_axis;
  const bool vectors = std::ranges::count(axes, vector_axis) > 0;
  const bool panels = vectors && nest.stage->IsSpatial(vector_axis);
  const int inner = vectors ? vector_axis : (nest.dot ? Count(nest.box) - 1 : axes.back());
  panels ? LayOutPanels(nest, axes, plan) : LayOutRows(axes, inner, type, plan);
  ScheduleCopy(nest, axes, inner, panels, threads, plan);
  return plan;
}

}  // namespace hone

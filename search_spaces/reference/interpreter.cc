#include "search_spaces/reference/interpreter.h"

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>

#include <deque>
#include <memory>

#include "search_spaces/arithmetic.h"
#include "search_spaces/reference/accumulator.h"

namespace hone {
namespace {

// `length` consecutive points along `axis`, from the current point. With one point the axis may be -1.
struct Run {
  int axis = -1;
  int length = 1;
};

// Evaluates expressions a row at a time, so that the cost of walking the tree is shared by many points.
class RowEvaluator {
 public:
  RowEvaluator(const Program& program, const Definition& definition, const std::vector<TensorValues>& tensors)
      : program_(program), axes_(definition.axes), tensors_(tensors), point_(axes_.size()) {}

  std::vector<int64_t>& point() { return point_; }

  // The row is valid until the next evaluation at the same or a lower `slot`.
  Row Evaluate(const Plan& plan, Run run, int slot) {
    const Node& node = *plan.node;
    if (run.length == 1 || (node.axis_mask >> run.axis & 1) == 0) run = {};
    switch (node.op) {
      case Op::kConstant:
        return {&node.constant, nullptr, true};
      case Op::kIndex:
      case Op::kHolds:
        return Fill(run, slot, [&](int i) {
          const int64_t value = At(node.indices[0], run, i);
          return Bounded{static_cast<double>(node.op == Op::kHolds ? int64_t{value >= 0} : value), 0};
        });
      case Op::kLoad:
        return Load(plan, run, slot);
      case Op::kReduce:
        return Reduce(plan, run, slot);
      default:
        return Operate(plan, run, slot);
    }
  }

 private:
  struct Slot {
    std::array<double, kRowLength> values;
    std::array<double, kRowLength> errors;
  };

  template <typename Element>
  Row Fill(Run run, int slot, const Element& element) {
    while (Count(slots_) <= slot) slots_.emplace_back();
    Slot& out = slots_[slot];
    bool exact = true;
    for (int i = 0; i < run.length; ++i) {
      const Bounded result = element(i);
      out.values[i] = result.value;
      out.errors[i] = result.error;
      exact &= result.error == 0;
    }
    return {out.values.data(), exact ? nullptr : out.errors.data(), run.length == 1};
  }

  int64_t At(const Index& index, Run run, int i) {
    if (i == 0) return index.Evaluate(point_);
    point_[run.axis] += i;
    const int64_t value = index.Evaluate(point_);
    point_[run.axis] -= i;
    return value;
  }

  bool Inside(const Node& load, Run run, int i) {
    const std::vector<int64_t>& shape = program_.tensors[load.id].shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      const int64_t subscript = At(load.indices[d], run, i);
      if (subscript < 0 || subscript >= shape[d]) return false;
    }
    return true;
  }

  // Whether the run stays inside the tensor, in equal steps.
  bool Straight(const Node& load, Run run) {
    const auto curved = [&](const Index& subscript) { return subscript.UsesInQuotient(run.axis); };
    return (run.length == 1 || std::ranges::none_of(load.indices, curved)) &&
           (load.guards.empty() || (Inside(load, run, 0) && Inside(load, run, run.length - 1)));
  }

  Row Load(const Plan& plan, Run run, int slot) {
    const Node& load = *plan.node;
    const TensorValues& tensor = tensors_[load.id];
    if (!Straight(load, run)) {
      return Fill(run, slot,
                  [&](int i) { return Inside(load, run, i) ? tensor[At(plan.address, run, i)] : Bounded{}; });
    }
    const int64_t first = plan.address.Evaluate(point_);
    const int64_t stride = run.length == 1 ? 1 : plan.address.Coefficient(run.axis);
    const int64_t last = first + stride * (run.length - 1);
    HONE_CHECK(std::min(first, last) >= 0 && std::max(first, last) < std::ssize(tensor.values));
    if (stride != 1) return Fill(run, slot, [&](int i) { return tensor[first + i * stride]; });
    return {&tensor.values[first], tensor.errors.empty() ? nullptr : &tensor.errors[first], run.length == 1};
  }

  Row Operate(const Plan& plan, Run run, int slot) {
    static constexpr double kUnused = 0;
    const Node& node = *plan.node;
    std::array<Row, 3> rows;
    rows.fill({&kUnused, nullptr, true});
    for (int i = 0; i < Count(plan.operands); ++i) rows[i] = Evaluate(plan.operands[i], run, slot + 1 + i);
    const Row& a = rows[0];
    const Row& b = rows[1];
    if (node.op == Op::kConvert)
      return Fill(run, slot, [&](int i) { return ConvertBounded(a[i], node.storage); });

    const ScalarType type = node.operands.back()->type;
    const Rounding rounding(type);
    const bool whole = plan.texture == Texture::kWhole;
    if (IsFloat(type) && (node.op == Op::kAdd || node.op == Op::kSubtract) && a.errors == nullptr &&
        b.errors == nullptr) {
      const double sign = node.op == Op::kAdd ? 1 : -1;
      return Fill(run, slot, [&](int i) {
        const double sum = a[i].value + sign * b[i].value;
        return sum == 0 || !std::isfinite(sum) ? Bounded{sum, 0} : Settle({sum, 0}, rounding, 1, whole);
      });
    }
    return Fill(run, slot, [&](int i) {
      const Bounded result = ApplyBounded(node.op, type, rounding, whole, a[i], b[i], rows[2][i]);
      if (std::isfinite(result.value)) return result;
      return IsLeftOpen(plan, a[i].value, b[i].value, result.value) ? Bounded{0, INFINITY} : result;
    });
  }

  // Calls `visit` at every combination of `axes`, with the last in steps of `step`.
  template <typename Visit>
  void Sweep(std::span<const int> axes, int64_t step, const Visit& visit) {
    const int axis = axes[0];
    const bool last = axes.size() == 1;
    for (point_[axis] = 0; point_[axis] < axes_[axis].extent; point_[axis] += last ? step : 1) {
      last ? visit() : Sweep(axes.subspan(1), step, visit);
    }
  }

  static bool SumsProducts(const Plan& plan) {
    return plan.node->combiner == Op::kAdd && plan.operands[0].node->op == Op::kMultiply &&
           IsFloat(plan.node->type);
  }

  // Takes the whole innermost axis at once, if the term is a load that is the same along the run times
  // one that is contiguous along it.
  bool AccumulateLoads(const Plan& plan, Run run, Accumulator& accumulator) {
    if (!SumsProducts(plan) || run.length == 1) return false;
    const std::vector<Plan>& factors = plan.operands[0].operands;
    const bool swapped = factors[0].address.Uses(run.axis);
    const Plan& scale = factors[swapped ? 1 : 0];
    const Plan& row = factors[swapped ? 0 : 1];
    const int inner = plan.node->axes.back();
    const Run whole = {inner, static_cast<int>(axes_[inner].extent)};
    if (scale.node->op != Op::kLoad || row.node->op != Op::kLoad ||
        (scale.node->axis_mask >> run.axis & 1) != 0 || !row.node->guards.empty() ||
        !tensors_[row.node->id].errors.empty() || row.address.Coefficient(run.axis) != 1 ||
        !Straight(*row.node, run) || !Straight(*row.node, whole) || !Straight(*scale.node, whole)) {
      return false;
    }
    const TensorValues& scales = tensors_[scale.node->id];
    const int64_t first = scale.address.Evaluate(point_);
    accumulator.AddScaledRows(
        {&scales.values[first], scales.errors.empty() ? nullptr : &scales.errors[first]},
        scale.address.Coefficient(inner), &tensors_[row.node->id].values[row.address.Evaluate(point_)],
        row.address.Coefficient(inner), whole.length);
    return true;
  }

  void Accumulate(const Plan& plan, Run run, int slot, Accumulator& accumulator) {
    const Plan& term = plan.operands[0];
    if (SumsProducts(plan)) {
      const Row a = Evaluate(term.operands[0], run, slot);
      const bool square = term.operands[0].node == term.operands[1].node;
      accumulator.AddProducts(a, square ? a : Evaluate(term.operands[1], run, slot + 1), run.length);
    } else {
      accumulator.Add(Evaluate(term, run, slot), run.length);
    }
  }

  Row Reduce(const Plan& plan, Run run, int slot) {
    const std::vector<int>& axes = plan.node->axes;
    const Plan& term = plan.operands[0];
    double terms = 1;
    Texture texture = term.texture;
    for (const int axis : axes) {
      terms *= static_cast<double>(axes_[axis].extent);
      if (texture == Texture::kNoisy && (term.node->axis_mask >> axis & 1) == 0)
        texture = Texture::kRepetitive;
    }
    const int inner = axes.back();
    const int64_t extent = axes_[inner].extent;
    const bool across =
        run.length < std::min<int64_t>(extent, 8) ||
        (run.length > 1 && extent >= 8 && StridedLoads(term, inner) < StridedLoads(term, run.axis));
    if (!across) {
      const auto accumulator = std::make_unique<Accumulator>(plan, run.length);
      Sweep(axes, extent, [&] {
        if (AccumulateLoads(plan, run, *accumulator)) return;
        for (; point_[inner] < extent; ++point_[inner]) Accumulate(plan, run, slot + 1, *accumulator);
      });
      return Fill(run, slot, [&](int i) { return accumulator->Result(i, terms, texture); });
    }
    // One result at a time, with the rows along the reduction.
    const int64_t step = std::min<int64_t>(extent, kRowLength);
    return Fill(run, slot, [&](int i) {
      Accumulator accumulator(plan, static_cast<int>(step));
      if (i > 0) point_[run.axis] += i;
      Sweep(axes, step, [&] {
        Accumulate(plan, {inner, static_cast<int>(std::min(step, extent - point_[inner]))}, slot + 1,
                   accumulator);
      });
      if (i > 0) point_[run.axis] -= i;
      accumulator.Collapse();
      return accumulator.Result(0, terms, texture);
    });
  }

  const Program& program_;
  const std::vector<Axis>& axes_;
  const std::vector<TensorValues>& tensors_;
  std::vector<int64_t> point_;
  std::deque<Slot> slots_;
};

void Define(const Program& program, const Definition& definition, const Plan& plan,
            std::vector<TensorValues>& tensors) {
  const Tensor& tensor = program.tensors[definition.tensor];
  TensorValues& result = tensors[definition.tensor];
  result.values.resize(tensor.Elements());
  result.errors.resize(tensor.Elements());
  if (result.values.empty()) return;

  // Rows run along the last axis. Neighbouring tasks share a stretch of it, and so share operands.
  const int last = Count(tensor.shape) - 1;
  const int64_t width = last < 0 ? 1 : tensor.shape.back();
  const int64_t lines = tensor.Elements() / width;
  const bool converts = tensor.type != definition.value->type;
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, lines * CeilDiv(width, kRowLength)),
                    [&](const auto& tasks) {
                      RowEvaluator evaluator(program, definition, tensors);
                      for (int64_t task = tasks.begin(); task < tasks.end(); ++task) {
                        const int64_t column = task / lines * kRowLength;
                        const int64_t first = task % lines * width + column;
                        for (int64_t axis = last, rest = first; axis >= 0; rest /= tensor.shape[axis--]) {
                          evaluator.point()[axis] = rest % tensor.shape[axis];
                        }
                        const int length = static_cast<int>(std::min<int64_t>(kRowLength, width - column));
                        const Row row = evaluator.Evaluate(plan, {last, length}, 0);
                        for (int i = 0; i < length; ++i) {
                          const Bounded stored = converts ? ConvertBounded(row[i], tensor.type) : row[i];
                          result.values[first + i] = stored.value;
                          result.errors[first + i] = stored.error;
                        }
                      }
                    });
  if (std::ranges::all_of(result.errors, [](double error) { return error == 0; }))
    result.errors = std::vector<double>();
}

}  // namespace

void Interpret(const Program& program, std::vector<TensorValues>& tensors) {
  std::vector<TensorFacts> facts(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (program.tensors[i].IsGiven()) facts[i] = Survey(tensors[i]);
  }
  for (const Definition& definition : program.definitions) {
    const Plan plan = MakePlan(*definition.value, program, facts);
    Define(program, definition, plan, tensors);
    facts[definition.tensor] = {
        IsFloat(program.tensors[definition.tensor].type) ? plan.texture : Texture::kWhole,
        Survey(tensors[definition.tensor]).finite, plan.exponential};
  }
}

}  // namespace hone

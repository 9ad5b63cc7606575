#include "search_spaces/language/statement_binder.h"

#include <algorithm>
#include <cmath>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/language/operators.h"
#include "search_spaces/language/prover.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using syntax::Expression;
using Kind = Expression::Kind;

class StatementBinder {
 public:
  StatementBinder(const std::vector<Tensor>& tensors, ScalarType widest_float, Scope& scope,
                  IntegerRanges& integers)
      : tensors_(tensors), widest_float_(widest_float), scope_(scope), integers_(integers) {}

  Definition Bind(const syntax::Statement& statement, const std::vector<int64_t>* shape) {
    for (size_t i = 0; i < statement.indices.size(); ++i) {
      const syntax::Binding& index = statement.indices[i];
      if (shape != nullptr && index.bound && scope_.Extent(*index.bound) != (*shape)[i]) {
        scope_.FailAt(index.offset,
                      fmt::format("an output's index ranges over its whole dimension, here {}", (*shape)[i]));
      }
      Open(index, shape != nullptr ? (*shape)[i] : ExtentOf(index, statement.value));
    }
    const Expr value = AsNumber(Value(statement.value));
    Close(statement.indices);
    return {.axes = std::move(axes_), .value = value};
  }

 private:
  void Open(const syntax::Binding& index, int64_t extent) {
    if (Count(axes_) == kMaxIndicesPerStatement) {
      scope_.FailAt(index.offset, fmt::format("a statement has at most {} indices", kMaxIndicesPerStatement));
    }
    scope_.Declare(index.name, index.offset, IndexName{Count(axes_)});
    axes_.push_back({index.name, extent});
    ranges_ = Ranges(axes_);
    steps_.push_back(steps_.back() * static_cast<double>(extent));
    if (steps_.back() > kMaxStatementSteps) {
      scope_.FailAt(index.offset, "with these sizes the statement takes more than the limit of 2^50 steps");
    }
  }

  void Close(const std::vector<syntax::Binding>& indices) {
    for (const syntax::Binding& index : indices) {
      scope_.Forget(index.name);
      steps_.pop_back();
    }
  }

  int64_t ExtentOf(const syntax::Binding& index, const Expression& body) {
    if (index.bound) return scope_.Extent(*index.bound);
    std::optional<int64_t> extent;
    InferExtent(index.name, body, extent);
    if (extent) return *extent;
    scope_.FailAt(
        index.offset,
        fmt::format("'{0}' indexes no dimension alone; state its extent, as in {0} < 8", index.name));
  }

  void InferExtent(const std::string& name, const Expression& expression, std::optional<int64_t>& extent) {
    for (const Expression& operand : expression.operands) InferExtent(name, operand, extent);
    if (expression.kind != Kind::kAccess) return;
    const Tensor& tensor = tensors_[Accessed(expression)];
    for (size_t i = 0; i < tensor.shape.size(); ++i) {
      const Expression& subscript = expression.operands[i];
      if (subscript.kind != Kind::kName || subscript.text != name) continue;
      if (extent && *extent != tensor.shape[i]) {
        scope_.FailAt(subscript.offset,
                      fmt::format("'{}' indexes a dimension of {} here, and one of {} before", name,
                                  tensor.shape[i], *extent));
      }
      extent = tensor.shape[i];
    }
  }

  int Accessed(const Expression& access) const {
    const auto* name = std::get_if<TensorName>(&scope_.Resolve(access.text, access.offset));
    if (name == nullptr) scope_.FailAt(access.offset, fmt::format("'{}' is not a tensor", access.text));
    if (!name->defined)
      scope_.FailAt(access.offset, fmt::format("'{}' is read before it is defined", access.text));
    const Tensor& tensor = tensors_[name->tensor];
    if (tensor.shape.size() != access.operands.size()) {
      scope_.FailAt(access.offset,
                    fmt::format("'{}' is {}, so it takes {} subscript(s), not {}", tensor.name,
                                tensor.TypeText(), tensor.shape.size(), access.operands.size()));
    }
    return name->tensor;
  }

  Expr Value(const Expression& expression) {
    Expr value = Unchecked(expression);
    // A square names its operand twice, so nested ones grow faster than the text does.
    if (value->size > int64_t{10} * kMaxOperationsPerKernel)
      scope_.FailAt(expression.offset, "written out, this expression is too large; use a temporary");
    return value;
  }

  Expr Unchecked(const Expression& expression) {
    try {
      switch (expression.kind) {
        case Kind::kNumber:
          return Number(expression.text);
        case Kind::kName:
          return Named(expression);
        case Kind::kAccess:
          return Load(expression, /*padded=*/false);
        case Kind::kCall:
          return Call(expression);
        case Kind::kOperator:
          return Operator(expression);
        case Kind::kReduction:
          return Reduction(expression);
      }
    } catch (const SourceError&) {
      throw;
    } catch (const Error& error) {
      scope_.FailAt(expression.offset, error.what());
    }
    HONE_UNREACHABLE();
  }

  Expr Number(const std::string& text) const {
    if (text.find_first_of(".eE") != std::string::npos)
      return Constant(widest_float_, ParseNumber(text).value_or(0));
    return Integer(ParseInteger(text).value_or(INT64_MAX), text);
  }

  static Expr Integer(int64_t value, const std::string& text) {
    if (value < INT32_MIN || value > INT32_MAX)
      Fail("{} does not fit in i32; write a float, with a decimal point", text);
    return IndexValue(value);
  }

  Expr Named(const Expression& name) {
    if (name.text == "inf") return Constant(widest_float_, INFINITY);
    const Meaning& meaning = scope_.Resolve(name.text, name.offset);
    if (const auto* whole = std::get_if<int64_t>(&meaning)) return Integer(*whole, name.text);
    if (const auto* fraction = std::get_if<double>(&meaning)) return Constant(widest_float_, *fraction);
    if (const auto* index = std::get_if<IndexName>(&meaning)) return IndexValue(Index::Variable(index->axis));
    if (std::holds_alternative<ScalarType>(meaning)) Fail("'{}' is a type, not a value", name.text);
    return Load(name, /*padded=*/false);
  }

  // An access that only `pad` or a `select` keeps in range carries guards, so that it is safe
  // wherever a schedule evaluates it.
  Expr Load(const Expression& access, bool padded) {
    const int id = Accessed(access);
    const Tensor& tensor = tensors_[id];
    Node load{.op = Op::kLoad, .type = ComputeType(tensor.type), .id = id};
    for (size_t i = 0; i < tensor.shape.size(); ++i) {
      const Index& subscript = load.indices.emplace_back(scope_.Subscript(access.operands[i]));
      for (const Index& claim : {subscript, Index(tensor.shape[i] - 1) - subscript}) {
        if (steps_.back() == 0 || ProveNonNegative(claim, ranges_)) continue;
        if (!padded && !ProveNonNegative(claim, ranges_, assumptions_)) {
          scope_.FailAt(
              access.operands[i].offset,
              fmt::format("this subscript can leave '{}', whose extent here is {}; use pad({}[...], 0), "
                          "or select with a condition on the indices",
                          tensor.name, tensor.shape[i], tensor.name));
        }
        load.guards.push_back(claim);
      }
    }
    Flatten(load.indices, tensor.shape).Bounds(ranges_);  // throws if the address overflows
    return Make(std::move(load));
  }

  Expr Pad(const Expression& call) {
    if (call.operands.size() != 2 || call.operands[0].kind != Kind::kAccess) {
      Fail("pad takes an element of a tensor and a value, as in pad(x[i - 1], 0)");
    }
    const Expr load = Load(call.operands[0], /*padded=*/true);
    const Expr outside = Value(call.operands[1]);
    const bool zero =
        outside->op == Op::kConstant && outside->constant == 0 && !std::signbit(outside->constant);
    Expr inside = Constant(ScalarType::kBool, 1);
    if (!zero) {
      for (const Index& guard : load->guards) inside = Apply(Op::kAnd, {inside, Holds(guard)});
    }
    return ApplyNamed("select", {inside, load, outside}, widest_float_);
  }

  Expr Call(const Expression& call) {
    if (call.text == "pad") return Pad(call);
    std::vector<Expr> operands;
    for (const Expression& operand : call.operands) {
      const bool branch = call.text == "select" && !operands.empty();
      if (branch) assumptions_.push_back({AsCondition(operands[0]), operands.size() == 1});
      operands.push_back(Value(operand));
      if (branch) assumptions_.pop_back();
    }
    if (const std::optional<ScalarType> type = scope_.Type(call.text)) {
      if (operands.size() != 1) Fail("a conversion takes one argument");
      if (*type == ScalarType::kI32) integers_.MarkWrapped(operands[0]);
      return Convert(operands[0], *type);
    }
    return ApplyNamed(call.text, std::move(operands), widest_float_);
  }

  Expr Operator(const Expression& expression) {
    const Expression& last = expression.operands.back();
    if (expression.operands.size() == 1 && expression.text == "-" && last.kind == Kind::kNumber) {
      return Number("-" + last.text);
    }
    std::vector<Expr> operands;
    operands.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands) operands.push_back(Value(operand));
    if (Expr index = IndexArithmetic(expression.text, operands)) return index;
    return ApplyNamed(expression.text, std::move(operands), widest_float_);
  }

  // Arithmetic on indices stays symbolic while it is quasi-affine and cannot wrap. Else null.
  Expr IndexArithmetic(const std::string& symbol, const std::vector<Expr>& operands) const {
    const std::optional<Index> left = operands.size() == 2 ? AsIndex(operands[0]) : Index(0);
    const std::optional<Index> right = AsIndex(operands.back());
    const std::optional<Index> result = left && right ? CombineIndices(symbol, *left, *right) : std::nullopt;
    if (!result) return nullptr;
    const Interval bounds = result->Bounds(ranges_);
    return bounds.low >= INT32_MIN && bounds.high <= INT32_MAX ? IndexValue(*result) : nullptr;
  }

  Expr Reduction(const Expression& reduction) {
    if (reduction.bindings.empty()) Fail("a reduction needs at least one index");
    Node node{.op = Op::kReduce};
    if (reduction.text != "sum") node.combiner = reduction.text == "max" ? Op::kMax : Op::kMin;
    for (const syntax::Binding& index : reduction.bindings) {
      node.axes.push_back(Count(axes_));
      Open(index, ExtentOf(index, reduction.operands[0]));
    }
    node.operands = {AsNumber(Value(reduction.operands[0]))};
    node.type = node.operands[0]->type;
    Close(reduction.bindings);
    const bool empty = std::ranges::any_of(node.axes, [&](int axis) { return axes_[axis].extent == 0; });
    return empty ? Constant(node.type, Identity(node.combiner, node.type)) : Make(std::move(node));
  }

  const std::vector<Tensor>& tensors_;
  ScalarType widest_float_;
  Scope& scope_;
  IntegerRanges& integers_;
  std::vector<Axis> axes_;
  std::vector<Interval> ranges_;
  std::vector<double> steps_ = {1};  // the product of the extents of the open indices, as each opened
  std::vector<Assumption> assumptions_;
};

}  // namespace

Definition BindStatement(const syntax::Statement& statement, const std::vector<int64_t>* shape,
                         const std::vector<Tensor>& tensors, ScalarType widest_float, Scope& scope,
                         IntegerRanges& integers) {
  return StatementBinder(tensors, widest_float, scope, integers).Bind(statement, shape);
}

}  // namespace hone

#include "codegen/loop_ir/builder.h"

#include <algorithm>

#include "search_spaces/arithmetic.h"

namespace hone::ir {

Builder::Builder(Function& function)
    : function_(function), blocks_{&function.body}, ranges_(function.ranges) {}

int Builder::AddBuffer(Buffer buffer) {
  function_.buffers.push_back(std::move(buffer));
  return Count(function_.buffers) - 1;
}

Index Builder::Uniform(const Index& condition, int lanes) const {
  Index simple = PullOutLane(condition);
  if (!simple.Uses(kLane) || simple.UsesInQuotient(kLane) || std::abs(simple.Coefficient(kLane)) != 1)
    return simple;
  // The sign of x is that of floor(x / lanes).
  return PullOutLane(simple.Quotient(lanes)).Uses(kLane)
             ? simple
             : simple - Index::Variable(kLane) * simple.Coefficient(kLane);
}

std::optional<bool> Builder::Decide(const Index& condition) const {
  const Interval bounds = Bounds(condition);
  if (bounds.low >= 0 || bounds.high < 0) return bounds.low >= 0;
  for (const Index& fact : facts_) {
    if (Bounds(condition - fact).low >= 0) return true;
  }
  return std::nullopt;
}

std::optional<double> Builder::Known(Register id) const {
  const auto found = literals_.find(id);
  return found == literals_.end() ? std::nullopt : std::optional(found->second);
}

Register Builder::NewRegister(Type type, bool variable) {
  function_.registers.push_back({type, variable});
  return Count(function_.registers) - 1;
}

int Builder::NewCounter(const std::string& name, Interval range) {
  function_.counters.push_back(fmt::format("{}.{}", name, ranges_.size()));
  ranges_.push_back(range);
  return Count(ranges_) - 1;
}

Register Builder::Constant(Type type, double value) {
  const Register result = NewRegister(type);
  literals_[result] = value;
  Append({Literal{result, value}});
  return result;
}

Register Builder::FromIndex(Type type, const Index& index) {
  const Index simple = type.scalar == ScalarType::kBool ? Uniform(index, type.lanes) : PullOutLane(index);
  if (!simple.Uses(kLane)) type.lanes = 1;
  if (type.scalar == ScalarType::kBool) {
    if (const std::optional<bool> known = Decide(simple))
      return Constant({ScalarType::kBool, 1}, *known ? 1 : 0);
  }
  const Register result = NewRegister(type);
  Append({ir::FromIndex{result, simple}});
  return result;
}

Register Builder::Apply(Op op, std::vector<Register> operands) {
  if (op == Op::kAnd || op == Op::kOr) {
    for (const int side : {0, 1}) {
      if (const std::optional<double> known = Known(operands[side])) {
        return operands[(*known != 0) == (op == Op::kOr) ? side : 1 - side];
      }
    }
  }
  Type type = TypeOf(operands.back());
  for (const Register operand : operands) type.lanes = std::max(type.lanes, TypeOf(operand).lanes);
  for (Register& operand : operands) operand = Broadcast(operand, type.lanes);
  if (op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual) type.scalar = ScalarType::kBool;
  const Register result = NewRegister(type);
  Append({Operation{result, op, std::move(operands)}});
  return result;
}

Register Builder::Convert(Register value, ScalarType to) {
  const Type from = TypeOf(value);
  if (from.scalar == to) return value;
  const auto narrow = widened_from_.find(value);
  if (narrow != widened_from_.end() && TypeOf(narrow->second).scalar == to) return narrow->second;
  const Register result = NewRegister({to, from.lanes});
  Append({Operation{result, Op::kConvert, {value}}});
  if (to == ComputeType(from.scalar)) widened_from_[result] = value;
  return result;
}

Register Builder::Broadcast(Register value, int lanes) {
  if (TypeOf(value).lanes == lanes) return value;
  HONE_CHECK(TypeOf(value).lanes == 1);
  if (const std::optional<double> known = Known(value))
    return Constant({TypeOf(value).scalar, lanes}, *known);
  if (function_.registers[value].variable) return Shuffle(value, value, std::vector<int>(lanes, 0));
  const auto [entry, added] = broadcasts_.try_emplace({value, lanes});
  if (added) entry->second = Shuffle(value, value, std::vector<int>(lanes, 0));
  return entry->second;
}

Register Builder::Shuffle(Register first, Register second, std::vector<int> lanes) {
  const Register result = NewRegister({TypeOf(first).scalar, Count(lanes)});
  Append({ir::Shuffle{result, first, second, std::move(lanes)}});
  return result;
}

Register Builder::Pack(std::vector<Register> parts) {
  const Register result = NewRegister({ScalarType::kI32, parts.size() == 1 ? 1 : TypeOf(parts[0]).lanes});
  Append({ir::Pack{result, std::move(parts)}});
  return result;
}

Register Builder::Both(Register first, Register second) {
  if (first == kNone || second == kNone) return first == kNone ? second : first;
  return Apply(Op::kAnd, {first, second});
}

Register Builder::FirstLanes(int active, int lanes) {
  if (active >= lanes) return kNone;
  const Register result = NewRegister({ScalarType::kBool, lanes});
  Append({ir::FromIndex{result, Index(active - 1) - Index::Variable(kLane)}});
  return result;
}

Register Builder::Load(const Address& address, int lanes, Register mask) {
  const Register result = NewRegister({buffer(address.buffer).type, lanes});
  Append({ir::Load{result, address, mask}});
  return result;
}

void Builder::Store(const Address& address, Register value, Register mask, bool streaming) {
  HONE_CHECK(TypeOf(value).scalar == buffer(address.buffer).type);
  Append({ir::Store{address, value, mask, streaming}});
}

Register Builder::Variable(Register initial) {
  const Register variable = NewRegister(TypeOf(initial), /*variable=*/true);
  Assign(variable, initial);
  return variable;
}

void Builder::Assign(Register variable, Register value) {
  HONE_CHECK(TypeOf(variable) == TypeOf(value));
  Append({ir::Assign{variable, value}});
}

Index Builder::Let(const std::string& name, const Index& value, Interval range) {
  if (range.low == range.high) return range.low;
  if (value.IsConstant() || value.AsVariable() >= 0) return value;
  const int counter = NewCounter(name, range);
  Append({ir::Let{counter, value}});
  return Index::Variable(counter);
}

std::vector<Index> Builder::Digits(const Index& number, std::span<const int64_t> counts,
                                   const std::function<std::string(int)>& name) {
  std::vector<Index> digits(counts.size());
  int64_t weight = 1;
  for (int i = Count(counts) - 1; i >= 0; weight *= counts[i--]) {
    const Index rest = number.Quotient(weight);
    digits[i] =
        Let(name(i), Bounds(rest).high < counts[i] ? rest : rest.Remainder(counts[i]), {0, counts[i] - 1});
  }
  return digits;
}

Block Builder::Nested(const Body& body) {
  Block block;
  blocks_.push_back(&block);
  auto outer_broadcasts = std::exchange(broadcasts_, {});
  if (body) body();
  broadcasts_ = std::move(outer_broadcasts);
  blocks_.pop_back();
  return block;
}

void Builder::Prune(std::vector<Index>& bounds, int sign) const {
  for (int i = Count(bounds) - 1; i >= 0; --i) {
    const auto covers = [&](const Index& other) {
      return &other != &bounds[i] && Bounds((other - bounds[i]) * sign).low >= 0;
    };
    if (std::ranges::any_of(bounds, covers)) bounds.erase(bounds.begin() + i);
  }
}

void Builder::For(const std::string& name, std::vector<Index> begins, std::vector<Index> ends,
                  const LoopBody& body) {
  Prune(begins, 1);
  Prune(ends, -1);
  Interval range{INT64_MIN, INT64_MAX};
  bool never_empty = true;
  for (const Index& begin : begins) range.low = std::max(range.low, Bounds(begin).low);
  for (const Index& end : ends) {
    range.high = std::min(range.high, Bounds(end).high - 1);
    for (const Index& begin : begins) never_empty &= Decide(end - begin - 1).value_or(false);
  }
  if (range.low > range.high) return;
  if (range.low == range.high) {
    std::vector<Index> reached;
    for (const Index& begin : begins) reached.push_back(Index(range.low) - begin);
    for (const Index& end : ends) reached.push_back(end - range.low - 1);
    return If(std::move(reached), [&] { body(range.low); });
  }
  if (begins.size() == 1 && ends.size() == 1 && ends[0] - begins[0] == 1) return body(begins[0]);
  const int counter = NewCounter(name, range);
  Block block = Nested([&] { body(Index::Variable(counter)); });
  Append({ir::For{counter, std::move(begins), std::move(ends), never_empty, std::move(block)}});
}

void Builder::If(std::vector<Index> conditions, const Body& then, const Body& otherwise) {
  bool possible = true;
  std::erase_if(conditions, [&](const Index& condition) {
    const std::optional<bool> known = Decide(condition);
    possible &= known.value_or(true);
    return known.has_value();
  });
  if (!possible) return otherwise ? otherwise() : void();
  if (conditions.empty()) return then();
  facts_.insert(facts_.end(), conditions.begin(), conditions.end());
  Block then_block = Nested(then);
  facts_.resize(facts_.size() - conditions.size());
  Block otherwise_block = Nested(otherwise);
  Append({ir::If{std::move(conditions), std::move(then_block), std::move(otherwise_block)}});
}

void Builder::Parallel(int64_t tasks, const LoopBody& body) {
  if (tasks == 1) return body(0);
  HONE_CHECK(blocks_.size() == 1);
  const int counter = NewCounter("task", {0, tasks - 1});
  Block block = Nested([&] { body(Index::Variable(counter)); });
  Append({ir::Parallel{counter, tasks, std::move(block)}});
}

void Builder::Launch(const LaunchShape& shape,
                     const std::function<int64_t(const Index&, const Index&)>& body) {
  HONE_CHECK(blocks_.size() == 1);
  ir::Launch launch{
      NewCounter("block", {0, shape.blocks - 1}), NewCounter("thread", {0, shape.threads - 1}), shape, 0, {}};
  launch.body = Nested([&] {
    launch.shared_bytes = body(Index::Variable(launch.block_counter), Index::Variable(launch.thread_counter));
  });
  Append({std::move(launch)});
}

}  // namespace hone::ir

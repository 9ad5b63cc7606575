#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "codegen/loop_ir/loop_ir.h"

namespace hone::ir {

// Appends to a function. It knows the range of every loop counter and the conditions it is under, and
// leaves out the loops, branches and masks that those decide.
class Builder {
 public:
  explicit Builder(Function& function);

  int AddBuffer(Buffer buffer);
  const Buffer& buffer(int id) const { return function_.buffers[id]; }
  Type TypeOf(Register id) const { return function_.registers[id].type; }

  // What follows concerns lanes 0 to count-1 only.
  void SetActiveLanes(int count) { ranges_[kLane].high = count - 1; }
  Interval Bounds(const Index& index) const { return index.Bounds(ranges_); }
  Index PullOutLane(const Index& index) const { return index.PullOut(kLane, ranges_); }
  // An equal condition, free of the lane if all of `lanes` aligned lanes agree on it.
  Index Uniform(const Index& condition, int lanes) const;
  // Whether `condition` >= 0 here, if that is known.
  std::optional<bool> Decide(const Index& condition) const;
  // The value of a Literal register.
  std::optional<double> Known(Register id) const;

  Register Constant(Type type, double value);
  Register FromIndex(Type type, const Index& index);
  // Scalar operands are broadcast if any is a vector.
  Register Apply(Op op, std::vector<Register> operands);
  Register Convert(Register value, ScalarType to);
  Register Broadcast(Register value, int lanes);
  Register Shuffle(Register first, Register second, std::vector<int> lanes);
  Register Pack(std::vector<Register> parts);
  // The conjunction of two masks, either of which may be kNone.
  Register Both(Register first, Register second);
  // True in the first `active` lanes; kNone if that is all of them.
  Register FirstLanes(int active, int lanes);

  Register Load(const Address& address, int lanes, Register mask = kNone);
  void Store(const Address& address, Register value, Register mask = kNone, bool streaming = false);
  Register Variable(Register initial);
  void Assign(Register variable, Register value);
  // For the result of a statement that the caller appends.
  Register NewRegister(Type type, bool variable = false);
  void Append(Statement statement) { blocks_.back()->push_back(std::move(statement)); }

  // The digits of `number`, which is not negative, in the mixed radix `counts`, whose last digit is the
  // fastest. The first digit is taken modulo its count too.
  std::vector<Index> Digits(const Index& number, std::span<const int64_t> counts,
                            const std::function<std::string(int)>& name);
  // A counter equal to `value`, which the caller knows to lie in `range`.
  Index Let(const std::string& name, const Index& value, Interval range);

  using Body = std::function<void()>;
  using LoopBody = std::function<void(const Index& counter)>;
  void For(const std::string& name, std::vector<Index> begins, std::vector<Index> ends, const LoopBody& body);
  void If(std::vector<Index> conditions, const Body& then, const Body& otherwise = {});
  void Parallel(int64_t tasks, const LoopBody& body);
  // `body` returns the shared memory it needs, in bytes.
  void Launch(const LaunchShape& shape,
              const std::function<int64_t(const Index& block, const Index& thread)>& body);

 private:
  int NewCounter(const std::string& name, Interval range);
  Block Nested(const Body& body);
  // Keeps those of `bounds` that can be the greatest (`sign` 1) or the least (`sign` -1).
  void Prune(std::vector<Index>& bounds, int sign) const;

  Function& function_;
  std::vector<Block*> blocks_;
  std::vector<Interval>& ranges_;
  std::vector<Index> facts_;
  std::map<Register, double> literals_;
  std::map<Register, Register> widened_from_;
  std::map<std::pair<Register, int>, Register> broadcasts_;  // made in the current block
};

}  // namespace hone::ir

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "codegen/loop_ir/loop_ir.h"
#include "search_spaces/text.h"

namespace hone::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  std::string Run() {
    constexpr auto kPlaces = std::to_array<std::string_view>(
        {"argument", "constants +", "workspace +", "thread +", "stack", "shared +", "scalar argument"});
    Line(fmt::format("function {}", function_.name));
    ++depth_;
    for (const Buffer& buffer : function_.buffers) {
      Line(fmt::format("buffer {}: {}[{}] at {} {}", buffer.name, Name(buffer.type), buffer.elements,
                       kPlaces[static_cast<size_t>(buffer.place)], buffer.position));
    }
    --depth_;
    Indented(function_.body);
    return text_;
  }

  void operator()(const Literal& s) { Define(s.result, fmt::format("{}", s.value)); }
  void operator()(const FromIndex& s) {
    Define(s.result,
           Text(s.index) + (function_.registers[s.result].type.scalar == ScalarType::kBool ? " >= 0" : ""));
  }
  void operator()(const Operation& s) {
    Define(s.result, fmt::format("{} {}", Traits(s.op).name, List(s.operands, ", ")));
  }
  void operator()(const Shuffle& s) {
    const bool scalar = function_.registers[s.first].type.lanes == 1;
    Define(s.result, scalar ? "broadcast " + Text(s.first)
                            : fmt::format("shuffle {}, {} [{}]", Text(s.first), Text(s.second),
                                          fmt::join(s.lanes, " ")));
  }
  void operator()(const Load& s) { Define(s.result, Text(s.address) + Masked(s.mask)); }
  void operator()(const Store& s) {
    Line(fmt::format("{} = {}{}{}", Text(s.address), Text(s.value), Masked(s.mask),
                     s.streaming ? " streaming" : ""));
  }
  void operator()(const Pack& s) { Define(s.result, "pack " + List(s.parts, ", ")); }
  void operator()(const Dot& s) {
    Define(s.result, fmt::format("{} + dot {}, {}", Text(s.addend), Text(s.first), Text(s.second)));
  }
  void operator()(const Prefetch& s) { Line("prefetch " + Text(s.address)); }
  void operator()(const Assign& s) { Line(fmt::format("{} = {}", Text(s.variable), Text(s.value))); }
  void operator()(const Copy& s) {
    Line(fmt::format("copy {} to {}", function_.buffers[s.from].name, function_.buffers[s.to].name));
  }
  void operator()(const Let& s) {
    Line(fmt::format("let {} = {}", function_.counters[s.counter], Text(s.value)));
  }
  void operator()(const For& s) {
    Line(fmt::format("for {} in {} .. {}", function_.counters[s.counter], Bound("max", s.begins),
                     Bound("min", s.ends)));
    Indented(s.body);
  }
  void operator()(const If& s) {
    Line(fmt::format("if {} >= 0", List(s.conditions, " >= 0 and ")));
    Indented(s.then);
    if (!s.otherwise.empty()) Line("else");
    Indented(s.otherwise);
  }
  void operator()(const Parallel& s) {
    Line(fmt::format("parallel {} in 0 .. {}", function_.counters[s.counter], s.tasks));
    Indented(s.body);
  }

  void operator()(const Launch& s) {
    Line(fmt::format("launch {} in 0 .. {}, {} in 0 .. {}, with {} shared bytes",
                     function_.counters[s.block_counter], s.shape.blocks,
                     function_.counters[s.thread_counter], s.shape.threads, s.shared_bytes));
    Indented(s.body);
  }
  void operator()(const Barrier& /*s*/) { Line("barrier"); }
  void operator()(const Exchange& s) {
    Define(s.result, fmt::format("exchange {} across {}", Text(s.value), s.distance));
  }
  void operator()(const AsyncCopy& s) {
    Line(fmt::format("async {} = {} bytes of {}{}", Text(s.to), s.bytes, Text(s.from), Masked(s.mask)));
  }
  void operator()(const CommitCopies& /*s*/) { Line("commit copies"); }
  void operator()(const AwaitCopies& s) { Line(fmt::format("await copies but for {} groups", s.pending)); }
  void operator()(const LoadMatrices& s) {
    Line(fmt::format("{} = {}matrices at {}", List(s.results, ", "), s.transposed ? "transposed " : "",
                     Text(s.address)));
  }
  void operator()(const MultiplyMatrices& s) {
    Define(s.result, fmt::format("{}({}) x {}({}) + {}", Name(s.a_type), List(s.a, ", "), Name(s.b_type),
                                 List(s.b, ", "), Text(s.addend)));
  }

 private:
  void Line(const std::string& line) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, line); }

  void Indented(const Block& block) {
    ++depth_;
    for (const Statement& statement : block) std::visit(*this, statement.kind);
    --depth_;
  }

  void Define(Register result, const std::string& value) {
    const Type type = function_.registers[result].type;
    Line(fmt::format("{}: {}{} = {}", Text(result), Name(type.scalar),
                     type.lanes > 1 ? fmt::format("x{}", type.lanes) : "", value));
  }

  std::string Text(Register id) const {
    return fmt::format("{}{}", function_.registers[id].variable ? "$" : "%", id);
  }
  std::string Text(const Index& index) const {
    return index.ToString([&](int counter) { return function_.counters[counter]; });
  }
  std::string Text(const Address& address) const {
    return fmt::format("{}[{}]", function_.buffers[address.buffer].name, Text(address.offset));
  }
  std::string Masked(Register mask) const { return mask == kNone ? "" : " where " + Text(mask); }

  template <typename Items>
  std::string List(const Items& items, std::string_view separator) const {
    std::vector<std::string> texts;
    texts.reserve(items.size());
    for (const auto& item : items) texts.push_back(Text(item));
    return Join(texts, separator);
  }

  std::string Bound(std::string_view function, const std::vector<Index>& bounds) const {
    return bounds.size() == 1 ? Text(bounds[0]) : fmt::format("{}({})", function, List(bounds, ", "));
  }

  const Function& function_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace

std::string ToString(const Function& function) { return Printer(function).Run(); }

}  // namespace hone::ir

#include "search_spaces/problem/term.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "search_spaces/input_limits.h"

namespace hone::python {
namespace {

using Arguments = std::span<const Value>;
using Kind = Term::Kind;

const Value& Only(Arguments arguments) {
  if (arguments.size() != 1) Fail("a function that takes one argument is given {}", arguments.size());
  return arguments[0];
}

template <Operator kBeats>
Value Extreme(Arguments arguments) {
  if (arguments.size() == 1) arguments = Elements(arguments[0]);
  if (arguments.empty()) Fail("min and max need at least one value");
  return *std::ranges::min_element(
      arguments, [](const Value& a, const Value& b) { return IsTrue(Apply(kBeats, a, b)); });
}

Value Range(Arguments arguments) {
  if (arguments.empty() || arguments.size() > 3) Fail("range takes 1 to 3 arguments");
  const int64_t stop = ToInteger(arguments[arguments.size() > 1 ? 1 : 0]);
  const int64_t step = arguments.size() == 3 ? ToInteger(arguments[2]) : 1;
  if (step == 0) Fail("the step of a range is 0");
  std::vector<Value> values;
  for (int64_t i = arguments.size() > 1 ? ToInteger(arguments[0]) : 0;
       (step > 0 ? i < stop : i > stop) && std::ssize(values) <= kMaxListLength;) {
    values.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return MakeList(std::move(values), Sequence::Kind::kRange);
}

Value All(Arguments arguments) { return std::ranges::all_of(Elements(Only(arguments)), IsTrue); }
Value Any(Arguments arguments) { return std::ranges::any_of(Elements(Only(arguments)), IsTrue); }

Value Sum(Arguments arguments) {
  Value total = int64_t{0};
  for (const Value& value : Elements(Only(arguments))) total = Apply(Operator::kAdd, total, value);
  return total;
}

Value Absolute(Arguments arguments) {
  return Apply(Operator::kMultiply, Only(arguments), int64_t{ToFloat(Only(arguments)) < 0 ? -1 : 1});
}

Value Rounded(Arguments arguments, double (*round)(double)) {
  const double* number = Only(arguments).As<double>();
  return number != nullptr ? Truncate(round(*number)) : ToInteger(arguments[0]);
}

Value Real(Arguments arguments, double (*function)(double)) {
  const double result = function(ToFloat(Only(arguments)));
  if (!std::isfinite(result)) Fail("{} is outside a function's domain", Repr(arguments[0]));
  return result;
}

const std::map<std::string_view, Function*>& Functions() {
  static const std::map<std::string_view, Function*> functions = {
      {"min", Extreme<Operator::kLess>},
      {"max", Extreme<Operator::kGreater>},
      {"range", Range},
      {"sum", Sum},
      {"abs", Absolute},
      {"list", [](Arguments given) { return MakeList(Elements(Only(given))); }},
      {"len", [](Arguments given) -> Value { return int64_t{std::ssize(Elements(Only(given)))}; }},
      {"all", All},
      {"any", Any},
      {"int", [](Arguments given) -> Value { return Truncate(Only(given)); }},
      {"float", [](Arguments given) -> Value { return ToFloat(Only(given)); }},
      {"bool", [](Arguments given) -> Value { return IsTrue(Only(given)); }},
      {"round", [](Arguments given) { return Rounded(given, std::nearbyint); }},
      {"math.ceil", [](Arguments given) { return Rounded(given, std::ceil); }},
      {"math.floor", [](Arguments given) { return Rounded(given, std::floor); }},
      {"math.sqrt", [](Arguments given) { return Real(given, std::sqrt); }},
      {"math.exp", [](Arguments given) { return Real(given, std::exp); }},
      {"math.log", [](Arguments given) { return Real(given, std::log); }},
      {"math.log2", [](Arguments given) { return Real(given, std::log2); }},
      {"math.sin", [](Arguments given) { return Real(given, std::sin); }},
      {"math.cos", [](Arguments given) { return Real(given, std::cos); }}};
  return functions;
}

class Evaluator {
 public:
  explicit Evaluator(Arguments variables) : variables_(variables) {}

  Value Of(const Term& term) {
    const std::vector<Term>& operands = term.operands;
    switch (term.kind) {
      case Kind::kConstant:
        return term.constant;
      case Kind::kVariable:
        return variables_[term.slot];
      case Kind::kLocal:
        return locals_[term.slot];
      case Kind::kChain: {
        Value result = Of(operands[0]);
        for (size_t i = 1; i < operands.size(); ++i)
          result = Charged(Apply(term.operators[i - 1], result, Of(operands[i])));
        return result;
      }
      case Kind::kComparison: {
        Value left = Of(operands[0]);
        for (size_t i = 1; i < operands.size(); ++i) {
          const auto is_left = [&](const Value& one) { return IsTrue(Apply(Operator::kEqual, one, left)); };
          Value right = Charged(Until(operands[i], is_left));
          if (!IsTrue(Apply(term.operators[i - 1], left, right))) return false;
          left = std::move(right);
        }
        return true;
      }
      case Kind::kAnd:
      case Kind::kOr:
        for (const Term& operand : std::span(operands).first(operands.size() - 1)) {
          if (Value value = Of(operand); IsTrue(value) == (term.kind == Kind::kOr)) return value;
        }
        return Of(operands.back());
      case Kind::kNot:
        return !IsTrue(Of(operands[0]));
      case Kind::kConditional:
        return Of(operands[IsTrue(Of(operands[1])) ? 0 : 2]);
      case Kind::kList:
        return Charged(MakeList(OfEach(operands)));
      case Kind::kTuple:
        return Charged(MakeList(OfEach(operands), Sequence::Kind::kTuple));
      case Kind::kSubscript: {
        const Value list = Of(operands[0]);
        const int64_t index = ToInteger(Of(operands[1]));
        const int64_t count = std::ssize(Elements(list));
        if (index < -count || index >= count) Fail("index {} is outside a list of {}", index, count);
        return Elements(list)[index < 0 ? index + count : index];
      }
      case Kind::kCall:
        return Charged(Call(term));
      case Kind::kComprehension:
      case Kind::kGenerator:
        return Collect(term, [](const Value& /*element*/) { return false; });
      case Kind::kFor:
        break;
    }
    HONE_UNREACHABLE();
  }

 private:
  using IsLast = llvm::function_ref<bool(const Value&)>;

  // Only lists and strings make a formula costlier than it is long.
  Value Charged(Value value) {
    if (value.As<List>() != nullptr) steps_ += std::ssize(Elements(value)) + 1;
    if (value.As<std::string>() != nullptr) steps_ += std::ssize(*value.As<std::string>());
    if (steps_ > kMaxFormulaSteps) Fail("it takes more than {} steps", kMaxFormulaSteps);
    return value;
  }

  std::vector<Value> OfEach(std::span<const Term> terms) {
    std::vector<Value> values;
    for (const Term& term : terms) values.push_back(Charged(Of(term)));
    return values;
  }

  Value Call(const Term& call) {
    if ((call.function != All && call.function != Any) || call.operands.size() != 1)
      return call.function(OfEach(call.operands));
    const auto decides = [&](const Value& element) { return IsTrue(element) == (call.function == Any); };
    return call.function(std::vector{Charged(Until(call.operands[0], decides))});
  }

  // A generator's elements after the one that decides are never computed, so they cannot fail.
  Value Until(const Term& term, IsLast is_last) {
    return term.kind == Kind::kGenerator ? Collect(term, is_last) : Of(term);
  }

  Value Collect(const Term& term, IsLast is_last) {
    std::vector<Value> elements;
    Comprehend(term.operands[0], std::span(term.operands).subspan(1), is_last, elements);
    return MakeList(std::move(elements));
  }

  // Returns whether it met the last element.
  bool Comprehend(const Term& element, std::span<const Term> clauses, IsLast is_last,
                  std::vector<Value>& elements) {
    if (clauses.empty()) return is_last(elements.emplace_back(Charged(Of(element))));
    if (clauses[0].kind != Kind::kFor)
      return IsTrue(Of(clauses[0])) && Comprehend(element, clauses.subspan(1), is_last, elements);
    const Value list = Charged(Of(clauses[0].operands[0]));
    for (const Value& value : Elements(list)) {
      locals_.push_back(value);
      const bool met = Comprehend(element, clauses.subspan(1), is_last, elements);
      locals_.pop_back();
      if (met) return true;
    }
    return false;
  }

  Arguments variables_;
  std::vector<Value> locals_;
  int64_t steps_ = 0;
};

}  // namespace

Function* FindFunction(std::string_view name) {
  const auto found = Functions().find(name);
  return found != Functions().end() ? found->second : nullptr;
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names;
  for (const auto& [name, function] : Functions()) names.emplace_back(name);
  return names;
}

Value Evaluate(const Term& term, std::span<const Value> variables) { return Evaluator(variables).Of(term); }

}  // namespace hone::python

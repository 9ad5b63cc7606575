// A formula, parsed.
#pragma once

#include <span>
#include <string_view>

#include "search_spaces/problem/value.h"

namespace hone::python {

using Function = Value(std::span<const Value> arguments);

// Null for an unknown name.
Function* FindFunction(std::string_view name);
std::vector<std::string> FunctionNames();

struct Term {
  enum class Kind : uint8_t {
    kConstant,
    kVariable,    // `slot` among the formula's variables
    kLocal,       // `slot` among the variables of the comprehensions around it, the outermost first
    kChain,       // operands joined by `operators`, from the left
    kComparison,  // the same, where each pair must hold
    kAnd,
    kOr,
    kNot,
    kConditional,  // operands[0] if operands[1] else operands[2]
    kList,
    kTuple,
    kSubscript,  // operands[0][operands[1]]
    kCall,
    kComprehension,  // the element, then its clauses: each a kFor or a condition
    kGenerator,      // the same, but all, any and `in` take only the elements that they need
    kFor,
  };

  Kind kind = Kind::kConstant;
  std::vector<Term> operands;
  std::vector<Operator> operators;
  Value constant;
  int slot = 0;
  Function* function = nullptr;

  bool HasClauses() const { return kind == Kind::kComprehension || kind == Kind::kGenerator; }
};

Value Evaluate(const Term& term, std::span<const Value> variables);

}  // namespace hone::python

// A kernel as written, before sizes are known. Offsets are bytes into its Source.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hone::syntax {

struct Binding;

struct Expression {
  enum class Kind : uint8_t {
    kNumber,     // text
    kName,       // text
    kAccess,     // text[operands]
    kCall,       // text(operands)
    kOperator,   // `text` before one operand or between two
    kReduction,  // text[bindings](operands[0])
  };

  Kind kind = Kind::kNumber;
  std::string text;
  size_t offset = 0;
  std::vector<Expression> operands;
  std::vector<Binding> bindings;
  int depth = 1;
};

// An index: `i`, or `i < bound`.
struct Binding {
  std::string name;
  size_t offset = 0;
  std::optional<Expression> bound;
};

struct Parameter {
  std::string name;
  size_t offset = 0;
  std::string default_value;  // a type name or a number; empty if the workload must give it
};

struct Declaration {
  std::string name;
  size_t offset = 0;
  bool constant = false;
  Expression type;  // a kName, or a kAccess whose operands are the shape
};

struct Statement {
  std::string name;
  size_t offset = 0;
  std::vector<Binding> indices;
  Expression value;
};

struct Kernel {
  std::string name;
  size_t offset = 0;
  std::vector<Parameter> parameters;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Statement> statements;
};

}  // namespace hone::syntax

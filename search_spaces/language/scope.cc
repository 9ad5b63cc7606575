#include "search_spaces/language/scope.h"

#include "search_spaces/input_limits.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Kind = syntax::Expression::Kind;

// Each remainder doubles an expression, so a chain of them needs a limit.
constexpr int kMaxSubscriptTerms = 256;

int CountTerms(const Index& index) {
  int count = 0;
  for (const Index::Term& term : index.terms()) count += 1 + (term.dividend ? CountTerms(*term.dividend) : 0);
  return count;
}

}  // namespace

std::optional<Index> CombineIndices(std::string_view symbol, const Index& left, const Index& right) {
  if (CountTerms(left) + CountTerms(right) > kMaxSubscriptTerms) return std::nullopt;
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*" && left.IsConstant()) return right * left.constant();
  if (!right.IsConstant()) return std::nullopt;
  const int64_t number = right.constant();
  if (symbol == "*") return left * number;
  if (number == 0 || (symbol != "//" && symbol != "%")) return std::nullopt;
  const Index quotient = number > 0 ? left.Quotient(number) : (left * -1).Quotient(-number);
  return symbol == "//" ? quotient : left - quotient * number;
}

void Scope::Declare(const std::string& name, size_t offset, const Meaning& meaning) {
  const bool reduction = name == "sum" || name == "max" || name == "min";
  if (name == "inf" || (reduction && std::holds_alternative<TensorName>(meaning))) {
    FailAt(offset, fmt::format("'{}' is a reserved word; choose another name", name));
  }
  if (!names_.emplace(name, meaning).second)
    FailAt(offset, fmt::format("the name '{}' is already in use", name));
}

const Meaning& Scope::Resolve(const std::string& name, size_t offset) const {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(names_.size());
  for (const auto& entry : names_) known.push_back(entry.first);
  FailAt(offset, fmt::format("unknown name '{}'{}", name, Suggest(name, known)));
}

std::optional<ScalarType> Scope::Type(const std::string& name) {
  if (const ScalarType* parameter = Find<ScalarType>(name)) return *parameter;
  return ParseScalarType(name);
}

Index Scope::Subscript(const syntax::Expression& expression) const {
  if (expression.kind == Kind::kOperator) return Combine(expression);
  if (expression.kind == Kind::kNumber) {
    if (const std::optional<int64_t> value = ParseInteger(expression.text)) return *value;
  } else if (expression.kind == Kind::kName) {
    const Meaning& meaning = Resolve(expression.text, expression.offset);
    if (const auto* value = std::get_if<int64_t>(&meaning)) return *value;
    if (const auto* index = std::get_if<IndexName>(&meaning)) return Index::Variable(index->axis);
  }
  FailAt(
      expression.offset,
      fmt::format("'{}' cannot stand here: a subscript or a size is made of indices, sizes and whole numbers",
                  expression.text));
}

Index Scope::Combine(const syntax::Expression& expression) const {
  const std::string symbol = expression.text == "/" ? "//" : expression.text;
  const Index left = expression.operands.size() == 2 ? Subscript(expression.operands[0]) : 0;
  const Index right = Subscript(expression.operands.back());
  if ((symbol == "//" || symbol == "%") && right == 0) FailAt(expression.offset, "division by zero");
  if (std::optional<Index> result = CombineIndices(symbol, left, right)) return *result;
  FailAt(
      expression.offset,
      fmt::format("a subscript must be affine, in at most {} terms: indices may be added, and multiplied or "
                  "divided by sizes and whole numbers",
                  kMaxSubscriptTerms));
}

int64_t Scope::Extent(const syntax::Expression& expression) const {
  const Index extent = Subscript(expression);
  if (!extent.IsConstant())
    FailAt(expression.offset, "a bound cannot depend on an index; mask terms with select");
  if (extent.constant() < 0 || extent.constant() > kMaxSize) {
    FailAt(expression.offset, fmt::format("with these sizes this extent is {}; it must be from 0 to {}",
                                          extent.constant(), kMaxSize));
  }
  return extent.constant();
}

}  // namespace hone

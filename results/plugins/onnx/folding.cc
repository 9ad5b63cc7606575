#include "results/plugins/onnx/folding.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

namespace hone::model {
namespace {

using Numbers = std::vector<double>;

const std::map<std::string, double (*)(double, double)>& Arithmetic() {
  static const std::map<std::string, double (*)(double, double)> operations = {
      {"Add", [](double a, double b) { return a + b; }},
      {"Sub", [](double a, double b) { return a - b; }},
      {"Mul", [](double a, double b) { return a * b; }},
      {"Div", [](double a, double b) { return a / b; }},
      {"Mod", [](double a, double b) { return a - b * std::floor(a / b); }},
      {"Min", [](double a, double b) { return std::min(a, b); }},
      {"Max", [](double a, double b) { return std::max(a, b); }},
      {"Equal", [](double a, double b) { return a == b ? 1.0 : 0.0; }},
      {"Sqrt", [](double a, double /*unused*/) { return std::sqrt(a); }},
      {"Floor", [](double a, double /*unused*/) { return std::floor(a); }},
      {"Neg", [](double a, double /*unused*/) { return -a; }}};
  return operations;
}

// An input's first number, or else an attribute's.
double Operand(const Node& node, const std::vector<Numbers>& given, size_t input,
               const std::string& attribute, double otherwise) {
  if (input < given.size() && !given[input].empty()) return given[input][0];
  const auto found = node.numbers.find(attribute);
  return found != node.numbers.end() && !found->second.empty() ? found->second[0] : otherwise;
}

// NaN outside the list. A negative index counts from the end.
double At(const Numbers& numbers, double index) {
  const auto size = static_cast<double>(numbers.size());
  if (index < 0) index += size;
  return index >= 0 && index < size ? numbers[static_cast<size_t>(index)] : NAN;
}

// Element i, for inputs of one axis, or of one element.
double Element(const Node& node, const std::vector<Numbers>& given, double i) {
  static const std::set<std::string> copies = {"Identity", "Cast",    "Reshape", "Unsqueeze",
                                               "Squeeze",  "Flatten", "Expand"};
  const auto spread = [&](size_t input) {
    return input < given.size() ? At(given[input], given[input].size() == 1 ? 0 : i) : NAN;
  };
  if (copies.contains(node.op)) return spread(0);
  if (Arithmetic().contains(node.op)) return Arithmetic().at(node.op)(spread(0), spread(1));
  if (node.op == "Where") return spread(spread(0) != 0 ? 1 : 2);
  if (node.op == "Gather") return At(given[0], spread(1));
  if (node.op == "Range") return spread(0) + i * spread(2);
  if (node.op == "ConstantOfShape") return Operand(node, {}, 0, "value", 0);
  if (node.op == "ReduceProd")
    return std::accumulate(given[0].begin(), given[0].end(), 1.0, std::multiplies());
  if (node.op == "Slice") {
    const auto size = static_cast<double>(given[0].size());
    const double start = std::max(Operand(node, given, 1, "starts", 0), -size);
    return At(given[0],
              std::min(start < 0 ? start + size : start, size - 1) + i * Operand(node, given, 4, "", 1));
  }
  Numbers joined;
  for (const Numbers& numbers : given) joined.insert(joined.end(), numbers.begin(), numbers.end());
  return node.op == "Concat" ? At(joined, i) : NAN;
}

}  // namespace

std::optional<Numbers> Fold(const Node& node, const std::vector<const Value*>& inputs, int64_t count) {
  if (inputs.empty() || inputs[0] == nullptr || !inputs[0]->shape || count > kMostFolded) return std::nullopt;
  std::vector<Numbers> given;
  Node operation = node;
  if (node.op == "Shape") {
    given = {{inputs[0]->shape->begin(), inputs[0]->shape->end()}, {Operand(node, {}, 0, "start", 0)}};
    operation.op = "Slice";
  }
  for (size_t i = 0; node.op != "Shape" && i < inputs.size(); ++i) {
    const Value* input = inputs[i];
    if (input != nullptr && (!input->numbers || (input->shape->size() > 1 && input->numbers->size() > 1)))
      return std::nullopt;
    given.push_back(input != nullptr ? *input->numbers : Numbers());
  }
  Numbers numbers;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isnan(numbers.emplace_back(Element(operation, given, static_cast<double>(i)))))
      return std::nullopt;
  }
  return numbers;
}

}  // namespace hone::model

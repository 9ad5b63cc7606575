#include "search_spaces/problem/formula.h"

#include <cmath>
#include <optional>
#include <random>

#include "tests/fixtures/expect.h"

namespace hone::python {
namespace {

std::string Shown(const std::string& text) {
  const std::vector<Variable> variables = {{"a", {int64_t{3}, int64_t{8}}}, {"one", {int64_t{1}}}};
  const std::vector<Value> values = {int64_t{3}, int64_t{1}};
  try {
    return Repr(
        Formula(text, {variables, {{"ProblemSize", MakeList({int64_t{40}, int64_t{7}})}}}).Evaluate(values));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Formula, MeansWhatPythonDoes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"-7 // 2, -7 % 2, 7 % -2, 7 / 2, 6 / 2", "[-4, 1, -1, 3.5, 3.0]"},
      {"32 % (8 * 8 / 128), -1.5 % 1, 7.5 // -2, 1 // 0.1", "[0.0, 0.5, -4.0, 9.0]"},
      {"-2 ** 2, 2 ** -1, 2 ** 3 ** 2, (-2) ** 63", "[-4, 0.5, 512, -9223372036854775808]"},
      {"1 < a <= 3, 3 > 2 > 2, 1 == 1.0 == True, 'x' != 1", "[True, False, True, True]"},
      {"0 or a, a and 0.0, not a == 4, 0 and 1 // 0", "[3, 0.0, True, 0]"},
      {"1 | 2 ^ 3 & 4 << 1 + 1, ~5, -9 >> 1, True & True, True + True", "[3, -6, -5, True, 2]"},
      {"[1] + [2 * i for i in range(1, 4)]", "[1, 2, 4, 6]"},
      {"[i * j for i in range(3, 0, -1) if i != 2 for j in (i, a)]", "[9, 9, 1, 3]"},
      {"[a for a in range(a)], [[j for j in range(i)] for i in [1, 2]]", "[[0, 1, 2], [[0], [0, 1]]]"},
      {"max(a), min(a), max(a, 5), min([4, 2.5]), sum(i for i in range(4))", "[8, 3, 5, 2.5, 6]"},
      {"ProblemSize[0] + ProblemSize[-1], 1 if a in (1, 3) else 2, a not in [3]", "[47, 1, False]"},
      {"round(2.5), round(3.5), int(-2.7), math.ceil(7 / 2), abs(-one), 1_000, 0x10, 1e-2, .5",
       "[2, 4, -2, 4, 1, 1000, 16, 0.01, 0.5]"},
      {"any(a % e == 0 for e in [3, 0]), all(a % e for e in [1, 0]), 1 in (3 // e for e in [3, 0])",
       "[True, False, True]"},
      {"any([a % e == 0 for e in [3, 0]])", "division by zero"},
      {"(a, 1) in [(3, 1)], (a, 1) in [[3, 1]], range(2) == [0, 1], list((0, 1)) == [0, 1]",
       "[True, False, False, True]"},
      {"9007199254740993 == 9007199254740992.0, [0] * 2, ('a' + \"b\",)", "[False, [0, 0], ['ab']]"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(Shown(text), expected) << text;
}

TEST(Formula, RefusesTheRestByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"__import__('os')", "unknown function '__import__'"},
      {"a.real", "unknown name 'a.real'"},
      {"onee", "did you mean 'one'"},
      {"a > 1 && a < 4", "write and, or and not"},
      {"a = 3", "write == to compare"},
      {"[1, 2", "expected ']' (column 6)"},
      {"", "expected a value"},
      {"010", "no leading zero"},
      {"2 ** 64", "exceeds 64 bits"},
      {"1 % 0", "division by zero"},
      {"'a' < 1", "cannot be ordered"},
      {"ProblemSize[2]", "outside a list"},
      {"range(10 ** 15)", "at most 65536 elements"},
      {"[[0] * 60000] * 60000", "at most 65536 elements"},
      {"[0 for i in range(60000) for j in range(60000) if 0]", "steps"},
      {std::string(100000, '('), "nested too deeply"},
      {std::string(100000, '-'), "nested too deeply"}};
  for (const auto& [text, expected] : cases)
    EXPECT_THAT(Shown(text), HasSubstr(expected)) << text.substr(0, 40);
}

// An expression with only the brackets that Python needs, and its value, which is none after a division by
// zero.
struct Drawn {
  std::string text;
  int level;
  std::optional<double> value;
};

Drawn Draw(std::mt19937_64& random, int depth) {
  if (depth == 0) {
    const auto number = static_cast<double>(random() % 9);
    return number == 3 ? Drawn{"a", 9, 3} : Drawn{fmt::format("{}", number), 9, number};
  }
  struct Rule {
    std::string text;
    int level;
    double (*apply)(double, double);
  };
  static const std::vector<Rule> rules = {
      {"or", 1, [](double x, double y) { return x != 0 ? x : y; }},
      {"and", 2, [](double x, double y) { return x != 0 ? y : x; }},
      {"<", 4, [](double x, double y) { return x < y ? 1.0 : 0.0; }},
      {"==", 4, [](double x, double y) { return x == y ? 1.0 : 0.0; }},
      {"+", 5, [](double x, double y) { return x + y; }},
      {"-", 5, [](double x, double y) { return x - y; }},
      {"*", 6, [](double x, double y) { return x * y; }},
      {"//", 6, [](double x, double y) { return std::floor(x / y); }},
      {"%", 6, [](double x, double y) { return x - y * std::floor(x / y); }}};
  const auto within = [](const Drawn& part, int level) {
    return part.level >= level ? part.text : "(" + part.text + ")";
  };
  const Drawn left = Draw(random, depth - 1);
  if (random() % 8 == 0)
    return {"-" + within(left, 7), 7, left.value ? std::optional(-*left.value) : std::nullopt};
  if (random() % 8 == 0)
    return {"not " + within(left, 3), 3,
            left.value ? std::optional(*left.value == 0 ? 1.0 : 0.0) : std::nullopt};
  const Drawn right = Draw(random, static_cast<int>(random() % depth));
  const Rule& rule = rules[random() % rules.size()];
  const bool decided = left.value && rule.level <= 2 && (*left.value != 0) == (rule.level == 1);
  Drawn whole{fmt::format("{} {} {}", within(left, rule.level + (rule.level == 4 ? 1 : 0)), rule.text,
                          within(right, rule.level + 1)),
              rule.level};
  if (decided || (left.value && right.value)) whole.value = rule.apply(*left.value, right.value.value_or(0));
  if (whole.value && !std::isfinite(*whole.value)) whole.value.reset();
  return whole;
}

TEST(Formula, RandomExpressionsAgreeWithAModel) {
  std::mt19937_64 random(8);
  for (int i = 0; i < 3000; ++i) {
    const Drawn drawn = Draw(random, 1 + i % 4);
    EXPECT_EQ(Shown("int(" + drawn.text + ")"),
              drawn.value ? fmt::format("{}", static_cast<int64_t>(*drawn.value)) : "division by zero")
        << drawn.text;
  }
}

TEST(Formula, AnyRunOfTokensGivesAValueThatReadsBackOrAMessage) {
  const std::vector<std::string> tokens = {
      "1",  "2.5", "a",   "i",        "'s'", "[",    "]",      "(",    ")", ",",    "-", "*",   "**",
      "<<", "in",  "not", "for i in", "if",  "else", "range(", "max(", "<", "True", "'", "\xff"};
  std::mt19937_64 random(9);
  int values = 0;
  for (int i = 0; i < 20000; ++i) {
    std::string text;
    for (uint64_t count = 1 + random() % 7; count > 0; --count)
      text += tokens[random() % tokens.size()] + " ";
    const std::string shown = Shown(text);
    if (shown.starts_with("in \"") || shown == "division by zero") continue;
    ++values;
    EXPECT_EQ(Shown(shown), shown) << text;
  }
  EXPECT_GT(values, 500);
}

}  // namespace
}  // namespace hone::python

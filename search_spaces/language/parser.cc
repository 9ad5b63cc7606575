#include "search_spaces/language/parser.h"

#include <algorithm>
#include <array>
#include <set>

#include "search_spaces/input_limits.h"
#include "search_spaces/language/lexer.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using syntax::Expression;
using Kind = Expression::Kind;

// Binding strengths follow Python's.
constexpr int kNotLevel = 3;
constexpr int kComparisonLevel = 4;
constexpr int kSignLevel = 9;

int BinaryLevel(std::string_view symbol) {
  // clang-format off
  static constexpr std::array<std::pair<std::string_view, int>, 16> kLevels = {{
      {"or", 1}, {"and", 2}, {"<", 4}, {"<=", 4}, {">", 4}, {">=", 4}, {"==", 4}, {"!=", 4}, {"&", 5}, {">>", 6},
      {"+", 7}, {"-", 7}, {"*", 8}, {"/", 8}, {"//", 8}, {"%", 8}}};
  // clang-format on
  const auto* found = std::ranges::find(kLevels, symbol, &std::pair<std::string_view, int>::first);
  return found == kLevels.end() ? 0 : found->second;
}

bool IsKeyword(std::string_view name) {
  return name == "kernel" || name == "const" || name == "and" || name == "or" || name == "not";
}

class Parser {
 public:
  explicit Parser(const Source& source) : source_(source), tokens_(Tokenize(source)) {}

  std::vector<syntax::Kernel> File() {
    std::vector<syntax::Kernel> kernels;
    std::set<std::string> names;
    do {
      const syntax::Kernel& kernel = kernels.emplace_back(Kernel());
      if (!names.insert(kernel.name).second) {
        FailAt(source_, kernel.offset, fmt::format("kernel '{}' is defined twice", kernel.name));
      }
    } while (Peek().kind != Token::Kind::kEnd);
    return kernels;
  }

 private:
  const Token& Peek() const { return tokens_[next_]; }
  const Token& Take() { return tokens_[next_++]; }

  // Whether the next token still belongs to the statement being read.
  bool Continues() const { return open_brackets_ > 0 || !Peek().starts_line; }

  bool Accept(std::string_view text) {
    if (Peek().text != text) return false;
    ++next_;
    return true;
  }

  [[noreturn]] void Expected(std::string_view what) const {
    const std::string found =
        Peek().kind == Token::Kind::kEnd ? "the end of the file" : fmt::format("'{}'", Peek().text);
    FailAt(source_, Peek().offset, fmt::format("expected {}, found {}", what, found));
  }

  void Expect(std::string_view text) {
    if (!Accept(text)) Expected(fmt::format("'{}'", text));
  }

  template <typename Named>
  Named StartNamed(std::string_view what) {
    if (Peek().kind != Token::Kind::kName || IsKeyword(Peek().text)) Expected(what);
    const Token& token = Take();
    return {.name = std::string(token.text), .offset = token.offset};
  }

  void Descend() {
    if (++nesting_ > kMaxBracketNesting) {
      FailAt(source_, Peek().offset, fmt::format("nested deeper than the limit of {}", kMaxBracketNesting));
    }
  }

  // `open`, then items separated by commas, of which one may trail, then `close`.
  template <typename Item>
  std::vector<Item> List(std::string_view open, std::string_view close, Item (Parser::*item)()) {
    Expect(open);
    Descend();
    ++open_brackets_;
    std::vector<Item> items;
    while (!Accept(close)) {
      items.push_back((this->*item)());
      if (!Accept(",") && Peek().text != close) Expected(fmt::format("',' or '{}'", close));
    }
    --open_brackets_;
    --nesting_;
    return items;
  }

  syntax::Kernel Kernel() {
    Expect("kernel");
    operations_ = 0;
    auto kernel = StartNamed<syntax::Kernel>("the kernel's name");
    if (Peek().text == "<") kernel.parameters = List("<", ">", &Parser::Parameter);
    kernel.inputs = List("(", ")", &Parser::Declaration);
    Expect("->");
    kernel.outputs = List("(", ")", &Parser::Declaration);
    Expect("{");
    while (!Accept("}")) {
      kernel.statements.push_back(Statement());
      if (!Peek().starts_line && Peek().text != "}") Expected("an operator or the end of the line");
    }
    return kernel;
  }

  syntax::Parameter Parameter() {
    auto parameter = StartNamed<syntax::Parameter>("a parameter's name");
    if (!Accept("=")) return parameter;
    if (Accept("-")) parameter.default_value = "-";
    if (Peek().kind != Token::Kind::kName && Peek().kind != Token::Kind::kNumber)
      Expected("a type or a number");
    parameter.default_value += Take().text;
    return parameter;
  }

  syntax::Declaration Declaration() {
    const bool constant = Accept("const");
    auto declaration = StartNamed<syntax::Declaration>("a tensor's name");
    declaration.constant = constant;
    Expect(":");
    if (Peek().kind != Token::Kind::kName) Expected("a type, such as f32[M, N]");
    declaration.type = Primary();
    return declaration;
  }

  syntax::Binding Binding() {
    auto binding = StartNamed<syntax::Binding>("an index name");
    if (Accept("<")) binding.bound = Binary(kComparisonLevel + 1);
    return binding;
  }

  syntax::Statement Statement() {
    if (BinaryLevel(Peek().text) > 0) {
      FailAt(source_, Peek().offset, "to continue a statement, end the line before with the operator");
    }
    auto statement = StartNamed<syntax::Statement>("a statement or '}'");
    if (Peek().text == "[") statement.indices = List("[", "]", &Parser::Binding);
    Expect("=");
    statement.value = Whole();
    return statement;
  }

  Expression Finish(Expression node) {
    for (const Expression& operand : node.operands) node.depth = std::max(node.depth, operand.depth + 1);
    if (node.depth > kMaxExpressionDepth) {
      FailAt(
          source_, node.offset,
          fmt::format("the expression is deeper than the limit of {}; use a temporary", kMaxExpressionDepth));
    }
    if (++operations_ > kMaxOperationsPerKernel) {
      FailAt(source_, node.offset,
             fmt::format("the kernel exceeds the limit of {} terms", kMaxOperationsPerKernel));
    }
    return node;
  }

  static Expression Start(Kind kind, const Token& token) {
    return {.kind = kind, .text = std::string(token.text), .offset = token.offset};
  }

  Expression Whole() { return Binary(1); }

  Expression Binary(int lowest_level) {
    Expression left = Unary();
    int last_level = 0;
    for (int level = 0; Continues() && (level = BinaryLevel(Peek().text)) >= lowest_level;
         last_level = level) {
      if (level == kComparisonLevel && last_level == level) {
        FailAt(source_, Peek().offset, "comparisons do not chain; join them with 'and'");
      }
      Expression node = Start(Kind::kOperator, Take());
      node.operands.push_back(std::move(left));
      node.operands.push_back(Binary(level + 1));
      left = Finish(std::move(node));
    }
    return left;
  }

  Expression Unary() {
    const std::string_view text = Peek().text;
    if (text != "-" && text != "+" && text != "not") return Primary();
    Expression node = Start(Kind::kOperator, Take());
    Descend();
    node.operands.push_back(Binary(text == "not" ? kNotLevel : kSignLevel));
    --nesting_;
    return text == "+" ? std::move(node.operands[0]) : Finish(std::move(node));
  }

  Expression Parenthesized() {
    const size_t offset = Peek().offset;
    std::vector<Expression> inside = List("(", ")", &Parser::Whole);
    if (inside.size() != 1) FailAt(source_, offset, "expected one expression in these parentheses");
    return std::move(inside[0]);
  }

  Expression Primary() {
    if (Peek().text == "(") return Parenthesized();
    if (Peek().kind == Token::Kind::kNumber) {
      if (!ParseNumber(Peek().text)) Expected("a number");
      return Finish(Start(Kind::kNumber, Take()));
    }
    if (Peek().kind != Token::Kind::kName || IsKeyword(Peek().text)) Expected("an expression");
    Expression node = Start(Kind::kName, Take());
    const std::string_view bracket = Continues() ? Peek().text : "";
    if (bracket == "(") {
      node.kind = Kind::kCall;
      node.operands = List("(", ")", &Parser::Whole);
    } else if (bracket == "[" && (node.text == "sum" || node.text == "max" || node.text == "min")) {
      node.kind = Kind::kReduction;
      node.bindings = List("[", "]", &Parser::Binding);
      node.operands.push_back(Parenthesized());
    } else if (bracket == "[") {
      node.kind = Kind::kAccess;
      node.operands = List("[", "]", &Parser::Whole);
    }
    return Finish(std::move(node));
  }

  const Source& source_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  int open_brackets_ = 0;
  int nesting_ = 0;
  int operations_ = 0;
};

}  // namespace

std::vector<syntax::Kernel> Parse(const Source& source) { return Parser(source).File(); }

}  // namespace hone

#include "search_spaces/problem/formula.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>
#include <set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/problem/term.h"
#include "search_spaces/text.h"

namespace hone::python {
namespace {

using enum Operator;
using Kind = Term::Kind;

struct Infix {
  std::string_view text;
  Operator op;
  int level;  // higher binds tighter
};

// A symbol comes before those that it starts with.
constexpr auto kInfixes = std::to_array<Infix>(
    {{"<<", kShiftLeft, 4}, {">>", kShiftRight, 4},   {"==", kEqual, 0},   {"!=", kNotEqual, 0},
     {"<=", kLessEqual, 0}, {">=", kGreaterEqual, 0}, {"<", kLess, 0},     {">", kGreater, 0},
     {"in", kIn, 0},        {"not", kNotIn, 0},       {"|", kOr, 1},       {"^", kXor, 2},
     {"&", kAnd, 3},        {"+", kAdd, 5},           {"-", kSubtract, 5}, {"**", kPower, 7},
     {"*", kMultiply, 6},   {"//", kFloorDivide, 6},  {"/", kDivide, 6},   {"%", kModulo, 6}});
constexpr int kUnaryLevel = 7;

bool InWord(char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; }

Term Constant(Value value) { return {.constant = std::move(value)}; }

template <typename... Terms>
Term Make(Kind kind, Terms... operands) {
  Term term{.kind = kind};
  (term.operands.push_back(std::move(operands)), ...);
  return term;
}

Term Binary(Term left, Operator op, Term right) {
  Term term = Make(Kind::kChain, std::move(left), std::move(right));
  term.operators = {op};
  return term;
}

class Parser {
 public:
  Parser(std::string_view text, const Names& names) : text_(text), rest_(text), names_(names) {}

  // Values with commas between them are a tuple, with brackets or without.
  Term Whole(std::set<int>& uses) {
    Term term = Sequence("", /*always_a_list=*/false);
    Resolve(term, uses);
    return term;
  }

 private:
  // Counts a level of the tree for as long as it lives.
  class Nested {
   public:
    explicit Nested(Parser& parser) : parser_(parser), before_(parser.depth_) { Deepen(); }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { parser_.depth_ = before_; }
    void Deepen() const {
      if (++parser_.depth_ > 2 * kMaxBracketNesting) parser_.Refuse("it is nested too deeply");
    }

   private:
    Parser& parser_;
    int before_;
  };

  [[noreturn]] void Refuse(std::string_view problem) const {
    Fail("{} (column {})", problem, text_.size() - rest_.size() + 1);
  }

  [[noreturn]] void Expected(std::string_view what) {
    if (Sees("&&") || Sees("||") || (Sees("!") && !Sees("!="))) Refuse("write and, or and not, as in Python");
    if (Sees("=")) Refuse("write == to compare");
    Refuse(fmt::format("expected {}", what));
  }

  bool Sees(std::string_view token) {
    for (rest_ = rest_.ltrim(); rest_.consume_front("\xC2\xA0");) rest_ = rest_.ltrim();
    if (token.empty()) return rest_.empty();
    return rest_.starts_with(token) &&
           !(InWord(token[0]) && rest_.size() > token.size() && InWord(rest_[token.size()]));
  }
  bool Takes(std::string_view token) { return Sees(token) && rest_.consume_front(token); }
  void Require(std::string_view token) {
    if (!Takes(token)) Expected(token.empty() ? "an operator or the end" : fmt::format("'{}'", token));
  }
  std::string Word() {
    Sees("");
    const llvm::StringRef word = rest_.take_while(InWord);
    rest_ = rest_.drop_front(word.size());
    return word.str();
  }

  Term Conditional() {
    const Nested nested(*this);
    Term value = Logical(Kind::kOr);
    if (!Takes("if")) return value;
    Term condition = Logical(Kind::kOr);
    Require("else");
    return Make(Kind::kConditional, std::move(value), std::move(condition), Conditional());
  }

  Term Logical(Kind kind) {
    Term term{.kind = kind};
    do {
      term.operands.push_back(kind == Kind::kOr ? Logical(Kind::kAnd) : Negation());
    } while (Takes(kind == Kind::kOr ? "or" : "and"));
    return std::move(term.operands.size() == 1 ? term.operands[0] : term);
  }

  Term Negation() {
    if (!Takes("not")) return Chain(0);
    const Nested nested(*this);
    return Make(Kind::kNot, Negation());
  }

  Term Chain(int level) {
    if (level == kUnaryLevel) return Unary();
    Term term = Make(level == 0 ? Kind::kComparison : Kind::kChain, Chain(level + 1));
    while (!Sees("&&") && !Sees("||")) {
      const auto* infix = std::ranges::find_if(kInfixes, [&](const Infix& one) { return Sees(one.text); });
      if (infix == kInfixes.end() || infix->level != level) break;
      Require(infix->text);
      if (infix->op == kNotIn) Require("in");
      term.operators.push_back(infix->op);
      term.operands.push_back(Chain(level + 1));
    }
    return std::move(term.operators.empty() ? term.operands[0] : term);
  }

  Term Unary() {
    const Nested nested(*this);
    if (Takes("-")) return Binary(Constant(int64_t{0}), kSubtract, Unary());
    if (Takes("+")) return Binary(Constant(int64_t{0}), kAdd, Unary());
    if (Takes("~")) return Binary(Constant(int64_t{-1}), kXor, Unary());
    Term term = Atom();
    for (; Takes("["); Require("]")) {
      nested.Deepen();
      term = Make(Kind::kSubscript, std::move(term), Conditional());
    }
    return Takes("**") ? Binary(std::move(term), kPower, Unary()) : std::move(term);
  }

  Term Atom() {
    if (Takes("(")) return Sequence(")", /*always_a_list=*/false);
    if (Takes("[")) return Sequence("]", /*always_a_list=*/true);
    if (Sees("'") || Sees("\"")) return String();
    if (rest_.empty() || !InWord(rest_[0])) Expected("a value");
    if (llvm::isDigit(rest_[0]) || rest_[0] == '.') return Number();
    const std::string name = Word();
    if (!Takes("(")) return {.kind = Kind::kVariable, .constant = name};
    Term call = Sequence(")", /*always_a_list=*/true);
    if (call.HasClauses()) call = Make(Kind::kList, std::move(call));
    call.kind = Kind::kCall;
    call.constant = name;
    call.function = FindFunction(name);
    if (call.function == nullptr) Fail("unknown function '{}'; there are {}", name, Join(FunctionNames()));
    return call;
  }

  Term String() {
    const size_t close = rest_.find(rest_[0], 1);
    if (close == llvm::StringRef::npos) Refuse("the quote is never closed");
    const llvm::StringRef text = rest_.slice(1, close);
    if (text.contains('\\') || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }))
      Refuse("a string may hold no backslash or control character");
    rest_ = rest_.drop_front(close + 1);
    return Constant(text.str());
  }

  Term Number() {
    std::string text = llvm::StringRef(Word()).lower();
    const bool prefixed = text.size() > 2 && text[0] == '0' && llvm::StringRef("xbo").contains(text[1]);
    if (!prefixed && text.ends_with('e') && (rest_.starts_with('-') || rest_.starts_with('+'))) {
      text += rest_[0];
      rest_ = rest_.drop_front();
      text += Word();
    }
    std::erase(text, '_');
    if (!prefixed && text.find_first_of(".e") != std::string::npos) {
      if (const std::optional<double> number = ParseNumber(text)) return Constant(*number);
    } else if (int64_t whole = 0; !llvm::StringRef(text).getAsInteger(prefixed ? 0 : 10, whole)) {
      if (prefixed || whole == 0 || text[0] != '0') return Constant(whole);
    }
    Refuse(fmt::format("{} is not a number of at most 64 bits, with no leading zero", text));
  }

  Term Sequence(std::string_view close, bool always_a_list) {
    Term list{.kind = close == "]" ? Kind::kList : Kind::kTuple};
    while ((close.empty() && list.operands.empty()) || !Sees(close)) {
      list.operands.push_back(Conditional());
      if (list.operands.size() == 1 && Sees("for")) return Comprehension(std::move(list.operands[0]), close);
      if (!Takes(",")) break;
      always_a_list = true;
    }
    Require(close);
    return std::move(always_a_list || list.operands.empty() ? list : list.operands[0]);
  }

  Term Comprehension(Term element, std::string_view close) {
    Term term = Make(close == "]" ? Kind::kComprehension : Kind::kGenerator, std::move(element));
    for (const Nested nested(*this); !Takes(close); nested.Deepen()) {
      Term clause{.kind = Kind::kFor};
      if (Takes("if")) {
        clause = Logical(Kind::kOr);
      } else {
        Require("for");
        clause.constant = Word();
        Require("in");
        clause.operands.push_back(Logical(Kind::kOr));
      }
      term.operands.push_back(std::move(clause));
    }
    return term;
  }

  const Variable* FindVariable(const Term& term) const {
    if (term.kind != Kind::kVariable || std::ranges::count(locals_, *term.constant.As<std::string>()) > 0)
      return nullptr;
    const auto found = std::ranges::find(names_.variables, *term.constant.As<std::string>(), &Variable::name);
    return found != names_.variables.end() ? &*found : nullptr;
  }

  void ResolveName(Term& term, std::set<int>& uses) const {
    const std::string name = *term.constant.As<std::string>();
    const llvm::StringRef word = name;
    if (const auto local = std::find(locals_.rbegin(), locals_.rend(), name); local != locals_.rend()) {
      term = {.kind = Kind::kLocal, .slot = static_cast<int>(locals_.rend() - local - 1)};
    } else if (const Variable* variable = FindVariable(term)) {
      term.slot = static_cast<int>(variable - names_.variables.data());
      if (variable->values.size() == 1) {
        term = Constant(variable->values[0]);
      } else {
        uses.insert(term.slot);
      }
    } else if (names_.constants.contains(name)) {
      term = Constant(names_.constants.at(name));
    } else if (word.equals_insensitive("true") || word.equals_insensitive("false")) {
      term = Constant(word.equals_insensitive("true"));
    } else {
      std::vector<std::string> known;
      for (const Variable& other : names_.variables) known.push_back(other.name);
      for (const auto& [other, value] : names_.constants) known.push_back(other);
      Fail("unknown name '{}'{}", name, Suggest(name, known));
    }
  }

  void Resolve(Term& term, std::set<int>& uses) {
    if (term.kind == Kind::kVariable) return ResolveName(term, uses);
    const bool extreme = term.function == FindFunction("min") || term.function == FindFunction("max");
    if (const Variable* variable =
            extreme && term.operands.size() == 1 ? FindVariable(term.operands[0]) : nullptr)
      term.operands[0] = Constant(MakeList(variable->values));
    // A comprehension's element comes first, and sees the variables of all its clauses.
    const size_t outer = locals_.size();
    for (int i = 0; i < Count(term.operands); ++i) {
      Term& operand = term.operands[term.HasClauses() ? (i + 1) % Count(term.operands) : i];
      Resolve(operand, uses);
      if (operand.kind == Kind::kFor) locals_.push_back(*operand.constant.As<std::string>());
    }
    locals_.resize(outer);
  }

  std::string_view text_;
  llvm::StringRef rest_;
  const Names& names_;
  std::vector<std::string> locals_;
  int depth_ = 0;
};

}  // namespace

Formula::Formula(std::string_view text, const Names& names) : text_(llvm::StringRef(text).trim()) {
  std::set<int> uses;
  try {
    root_ = std::make_shared<Term>(Parser(text_, names).Whole(uses));
  } catch (const Error& error) {
    Fail("in \"{:.200}\": {}", text_, error.what());
  }
  uses_.assign(uses.begin(), uses.end());
}

Value Formula::Evaluate(std::span<const Value> variables) const try {
  return python::Evaluate(*root_, variables);
} catch (const DivisionByZero&) {
  throw;
} catch (const Error& error) {
  Fail("in \"{:.200}\": {}", text_, error.what());
}

}  // namespace hone::python

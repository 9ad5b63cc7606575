#include "search_spaces/index.h"

#include <algorithm>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Orders terms by what they multiply.
std::strong_ordering CompareAtoms(const Index::Term& a, const Index::Term& b) {
  if (a.variable != b.variable || a.variable >= 0) return a.variable <=> b.variable;
  if (a.divisor != b.divisor) return a.divisor <=> b.divisor;
  return *a.dividend <=> *b.dividend;
}

}  // namespace

Index Index::Variable(int variable) {
  Index index;
  index.terms_.push_back({.variable = variable});
  return index;
}

int Index::AsVariable() const {
  return constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1 ? terms_[0].variable : -1;
}

int64_t Index::Coefficient(int variable) const {
  const auto term = std::ranges::find(terms_, variable, &Term::variable);
  return term == terms_.end() ? 0 : term->coefficient;
}

bool Index::Uses(int variable) const { return Coefficient(variable) != 0 || UsesInQuotient(variable); }

bool Index::UsesInQuotient(int variable) const {
  return std::ranges::any_of(
      terms_, [&](const Term& term) { return term.dividend && term.dividend->Uses(variable); });
}

int Index::LastVariable() const {
  int last = -1;
  for (const Term& term : terms_)
    last = std::max(last, term.dividend ? term.dividend->LastVariable() : term.variable);
  return last;
}

uint64_t Index::VariableMask() const {
  uint64_t mask = 0;
  for (const Term& term : terms_) {
    mask |= term.dividend ? term.dividend->VariableMask() : uint64_t{1} << term.variable;
  }
  return mask;
}

Index Index::Quotient(int64_t divisor) const {
  HONE_CHECK(divisor > 0);
  Index whole = FloorDiv(constant_, divisor);
  Index rest = constant_ - whole.constant_ * divisor;
  int64_t common = divisor;
  for (Term term : terms_) {
    if (term.coefficient % divisor == 0) {
      term.coefficient /= divisor;
      whole.terms_.push_back(std::move(term));
    } else {
      common = std::gcd(common, term.coefficient);
      rest.terms_.push_back(std::move(term));
    }
  }
  if (rest.IsConstant()) return whole;
  rest.constant_ /= common;
  for (Term& term : rest.terms_) term.coefficient /= common;
  Index quotient;
  quotient.terms_.push_back(
      {.dividend = std::make_shared<Index>(std::move(rest)), .divisor = divisor / common});
  return whole + quotient;
}

template <typename Map>
Index Index::MapTerms(const Map& map) const {
  Index sum = constant_;
  for (const Term& term : terms_) sum = sum + map(term) * term.coefficient;
  return sum;
}

Index Index::Substitute(std::span<const Index> values) const {
  return MapTerms([&](const Term& term) {
    return term.dividend ? term.dividend->Substitute(values).Quotient(term.divisor) : values[term.variable];
  });
}

int64_t Index::Evaluate(std::span<const int64_t> values) const {
  int64_t sum = constant_;
  for (const Term& term : terms_) {
    sum += term.coefficient *
           (term.dividend ? FloorDiv(term.dividend->Evaluate(values), term.divisor) : values[term.variable]);
  }
  return sum;
}

Interval Index::Bounds(std::span<const Interval> ranges) const {
  Interval sum{constant_, constant_};
  for (const Term& term : terms_) {
    Interval atom = term.dividend ? term.dividend->Bounds(ranges) : ranges[term.variable];
    atom = {FloorDiv(atom.low, term.divisor), FloorDiv(atom.high, term.divisor)};
    if (term.coefficient < 0) std::swap(atom.low, atom.high);
    sum = {CheckedAdd(sum.low, CheckedMultiply(atom.low, term.coefficient)),
           CheckedAdd(sum.high, CheckedMultiply(atom.high, term.coefficient))};
  }
  return sum;
}

Index Index::PullOut(int variable, std::span<const Interval> ranges) const {
  if (!UsesInQuotient(variable)) return *this;
  return MapTerms([&](const Term& term) {
    if (!term.dividend) return Variable(term.variable);
    const Index dividend = term.dividend->PullOut(variable, ranges);
    const Index moving = Variable(variable) * dividend.Coefficient(variable);
    const Index fixed = dividend - moving;
    // The fixed part steps in multiples of `grain`. A moving part that never reaches the next
    // multiple cannot change the quotient.
    int64_t grain = term.divisor;
    for (const Term& other : fixed.terms_) grain = std::gcd(grain, other.coefficient);
    const Interval reach = (moving + fixed.constant_).Bounds(ranges);
    const int64_t cell = FloorDiv(fixed.constant_, grain);
    const bool idle = FloorDiv(reach.low, grain) == cell && FloorDiv(reach.high, grain) == cell;
    return (idle ? fixed : dividend).Quotient(term.divisor);
  });
}

std::string Index::ToString(const std::function<std::string(int)>& variable_name) const {
  std::string text;
  const auto append = [&](int64_t sign, const std::string& magnitude) {
    if (text.empty()) {
      text = (sign < 0 ? "-" : "") + magnitude;
    } else {
      text += (sign < 0 ? " - " : " + ") + magnitude;
    }
  };
  for (const Term& term : terms_) {
    const std::string atom =
        term.dividend ? fmt::format("floor(({}) / {})", term.dividend->ToString(variable_name), term.divisor)
                      : variable_name(term.variable);
    const int64_t factor = std::abs(term.coefficient);
    append(term.coefficient, factor == 1 ? atom : fmt::format("{}*{}", factor, atom));
  }
  if (constant_ != 0 || text.empty()) append(constant_, std::to_string(std::abs(constant_)));
  return text;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = CheckedAdd(a.constant_, b.constant_);
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto other = b.terms_.begin();
  for (Index::Term term : a.terms_) {
    while (other != b.terms_.end() && std::is_lt(CompareAtoms(*other, term))) sum.terms_.push_back(*other++);
    if (other != b.terms_.end() && std::is_eq(CompareAtoms(*other, term))) {
      term.coefficient = CheckedAdd(term.coefficient, (other++)->coefficient);
    }
    if (term.coefficient != 0) sum.terms_.push_back(std::move(term));
  }
  sum.terms_.insert(sum.terms_.end(), other, b.terms_.end());
  return sum;
}

Index operator*(Index a, int64_t factor) {
  if (factor == 0) return 0;
  a.constant_ = CheckedMultiply(a.constant_, factor);
  for (Index::Term& term : a.terms_) term.coefficient = CheckedMultiply(term.coefficient, factor);
  return a;
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (a.constant_ != b.constant_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(
      a.terms_.begin(), a.terms_.end(), b.terms_.begin(), b.terms_.end(),
      [](const Index::Term& x, const Index::Term& y) {
        const std::strong_ordering order = CompareAtoms(x, y);
        return std::is_eq(order) ? x.coefficient <=> y.coefficient : order;
      });
}

Index Flatten(std::span<const Index> subscripts, std::span<const int64_t> shape) {
  Index offset;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + subscripts[i];
  return offset;
}

}  // namespace hone

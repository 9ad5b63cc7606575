#include "search_spaces/language/prover.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

constexpr int kMaxCases = 256;
constexpr size_t kMaxInequalities = 256;

// Fourier-Motzkin elimination over inequalities `index >= 0`, tightened to integers at each step.
class Inequalities {
 public:
  Inequalities(std::span<const Index> facts, std::span<const Interval> ranges) : variables_(Count(ranges)) {
    uint64_t used = 0;
    for (const Index& fact : facts) {
      used |= fact.VariableMask();
      Add(Linearize(fact));
    }
    for (int v = 0; v < Count(ranges); ++v) {
      if ((used >> v & 1) == 0) continue;
      Add(Index::Variable(v) - ranges[v].low);
      Add(Index(ranges[v].high) - Index::Variable(v));
    }
  }

  bool Contradictory() {
    while (!contradiction_ && !rows_.empty() && rows_.size() <= kMaxInequalities) Eliminate(Cheapest());
    return contradiction_;
  }

 private:
  // Each distinct quotient becomes a variable q with 0 <= dividend - divisor * q < divisor.
  Index Linearize(const Index& index) {
    Index linear = index.constant();
    for (const Index::Term& term : index.terms()) {
      int variable = term.variable;
      if (term.dividend) {
        const auto [entry, added] = quotients_.try_emplace({*term.dividend, term.divisor}, variables_);
        variable = entry->second;
        if (added) {
          ++variables_;
          const Index remainder = Linearize(*term.dividend) - Index::Variable(variable) * term.divisor;
          Add(remainder);
          Add(Index(term.divisor - 1) - remainder);
        }
      }
      linear = linear + Index::Variable(variable) * term.coefficient;
    }
    return linear;
  }

  void Add(const Index& row) {
    if (row.IsConstant()) {
      contradiction_ |= row.constant() < 0;
      return;
    }
    int64_t common = 0;
    for (const Index::Term& term : row.terms()) common = std::gcd(common, term.coefficient);
    const Index tight = row.Quotient(common);
    int64_t& constant = rows_.try_emplace(tight - tight.constant(), tight.constant()).first->second;
    constant = std::min(constant, tight.constant());
  }

  // Prefers variables with unit coefficients, whose elimination loses nothing over the integers.
  int Cheapest() const {
    std::map<int, std::pair<int64_t, int>> costs;
    for (const auto& [row, constant] : rows_) {
      for (const Index::Term& term : row.terms()) {
        auto& [largest, count] = costs[term.variable];
        largest = std::max(largest, std::abs(term.coefficient));
        ++count;
      }
    }
    return std::ranges::min_element(costs, {}, [](const auto& entry) { return entry.second; })->first;
  }

  void Eliminate(int variable) {
    std::vector<Index> lower;
    std::vector<Index> upper;
    std::erase_if(rows_, [&](const auto& row) {
      const int64_t coefficient = row.first.Coefficient(variable);
      if (coefficient != 0) (coefficient > 0 ? lower : upper).push_back(row.first + row.second);
      return coefficient != 0;
    });
    for (const Index& low : lower) {
      for (const Index& high : upper) {
        const int64_t a = low.Coefficient(variable);
        const int64_t b = -high.Coefficient(variable);
        Add(low * (b / std::gcd(a, b)) + high * (a / std::gcd(a, b)));
      }
    }
  }

  int variables_;
  std::map<std::pair<Index, int64_t>, int> quotients_;
  std::map<Index, int64_t> rows_;  // variable part -> constant
  bool contradiction_ = false;
};

// Whether the facts contradict each other in every case that `pending` can split into.
bool Refute(std::vector<Index> facts, std::vector<Assumption> pending, std::span<const Interval> ranges,
            int& cases) {
  std::vector<Assumption> choices;
  while (!pending.empty()) {
    const auto [condition, value] = pending.back();
    pending.pop_back();
    if (condition->op == Op::kConstant && (condition->constant != 0) != value) return true;
    if (condition->op == Op::kHolds) {
      facts.push_back(value ? condition->indices[0] : Index(-1) - condition->indices[0]);
    } else if (condition->op == Op::kNot) {
      pending.push_back({condition->operands[0], !value});
    } else if (condition->op == (value ? Op::kAnd : Op::kOr)) {
      for (const Expr& operand : condition->operands) pending.push_back({operand, value});
    } else if (condition->op == Op::kAnd || condition->op == Op::kOr) {
      choices.push_back({condition, value});
    }
  }
  if (++cases > kMaxCases) return false;
  if (Inequalities(facts, ranges).Contradictory()) return true;
  if (choices.empty()) return false;
  const Assumption choice = choices.back();
  return std::ranges::all_of(choice.condition->operands, [&](const Expr& operand) {
    choices.back() = {operand, choice.value};
    return Refute(facts, choices, ranges, cases);
  });
}

}  // namespace

bool ProveNonNegative(const Index& claim, std::span<const Interval> ranges,
                      std::span<const Assumption> assumptions) {
  if (claim.Bounds(ranges).low >= 0) return true;
  int cases = 0;
  return Refute({Index(-1) - claim}, {assumptions.begin(), assumptions.end()}, ranges, cases);
}

}  // namespace hone

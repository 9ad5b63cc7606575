#include "tuner/regression/verdict.h"

#include <fnmatch.h>

#include <llvm/ADT/StringRef.h>
#include <algorithm>
#include <array>
#include <cmath>

#include "search_spaces/error.h"
#include "search_spaces/text.h"

namespace hone {

Thresholds::Thresholds(const std::vector<std::string>& rules) : rules_{{"*", std::log(1.02)}} {
  for (const std::string& rule : rules) {
    const size_t equals = rule.rfind('=');
    llvm::StringRef number = llvm::StringRef(rule).substr(equals + 1).trim();
    const double percent = number.consume_back("%") ? ParseNumber(number.rtrim()).value_or(-1) : -1;
    if (!(percent > 0 && percent < 1e6))
      Fail("--threshold {}: expected a percentage above 0, such as 5% or 'BM_Parse/*=10%'", rule);
    rules_.emplace_back(
        equals == std::string::npos ? "*" : llvm::StringRef(rule).take_front(equals).trim().str(),
        std::log1p(percent / 100));
  }
}

double Thresholds::For(const std::string& benchmark) const {
  const std::vector<std::string> names = UntaggedNames(benchmark);
  const auto applies = [&](const auto& rule) {
    return std::ranges::any_of(names, [&](const std::string& name) { return MatchesName(rule.first, name); });
  };
  return std::find_if(rules_.rbegin(), rules_.rend() - 1, applies)->second;
}

bool MatchesName(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::string_view Name(Finding::Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"failed", "missing", "regressed", "suspect", "drifted", "new", "improved", "accepted", "unchanged"});
  return kNames[kind];
}

bool IsCalibration(const std::string& name) {
  const std::string own = UntaggedNames(name).back();
  return own == kArithmeticCalibration || own == kMemoryCalibration;
}

std::string KernelLabel(std::string_view match, const std::string& schedule, const std::string& object_hash) {
  return fmt::format("{} schedule={:.8} code={:.8}", match, Hash(schedule), object_hash);
}

std::string CauseOfChange(const std::string& label_before, const std::string& label_after) {
  const std::vector<std::string> before = Split(label_before, ' ');
  const std::vector<std::string> after = Split(label_after, ' ');
  const auto ours = [](const std::vector<std::string>& words) {
    return words.size() == 3 && words[1].starts_with("schedule=");
  };
  const auto tuned = [](const std::vector<std::string>& words) {
    return words[0] == "exact" || words[0] == "stale";
  };
  if (!ours(before) || !ours(after)) return "";
  if (before[2] == after[2]) return "the generated code is the same";
  if (tuned(before) && !tuned(after))
    return fmt::format("lookup now misses, and gives the {} schedule", after[0]);
  return before[1] != after[1] ? "the schedule changed" : "the generated code changed";
}

Finding Screen(const std::string& name, const BenchmarkResult* result, bool has_baseline) {
  if (result == nullptr)
    return {.name = name, .kind = Finding::kMissing, .note = "the baseline has it, and this run does not"};
  if (!result->failure.empty()) return {.name = name, .kind = Finding::kFailed, .note = result->failure};
  if (result->samples_ns.empty())
    return {.name = name, .kind = has_baseline ? Finding::kMissing : Finding::kNew, .note = "it was skipped"};
  return {.name = name,
          .kind = has_baseline ? Finding::kUnchanged : Finding::kNew,
          .after_ns = Median(result->samples_ns)};
}

}  // namespace hone

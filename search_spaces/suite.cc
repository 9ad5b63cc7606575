#include "search_spaces/suite.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <unordered_map>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/language/parser.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kWeight = "weight";
// These start the word that gives a line's weight. The plain one is the kernel's, if it has such a setting.
constexpr std::string_view kPlainWeight = "weight=";
constexpr std::string_view kMarkedWeight = "@weight=";
// In a value it stands before a comma or an equals sign that is part of it. No value has one of its own.
constexpr char kEscape = '\\';

// Whether the kernel has a size or a parameter called weight.
bool HasOwnWeight(const WorkloadSpec& spec) {
  if (spec.source.text.find(kWeight) == std::string::npos) return false;
  if (IsProblemFile(spec.source.name)) return ListsParameter(spec.source, kWeight);
  return std::ranges::any_of(Parse(spec.source), [&](const syntax::Kernel& kernel) {
    if (!spec.kernel.empty() && kernel.name != spec.kernel) return false;
    return std::ranges::count(kernel.parameters, kWeight, &syntax::Parameter::name) > 0 ||
           std::ranges::count(MissingSettings(kernel, {}), kWeight) > 0;
  });
}

// The values that a setting's `word` lists after its first `start` characters.
Words SplitValues(const std::string& word, size_t start) {
  Words values(1);
  for (size_t i = start; i < word.size(); ++i) {
    if (word[i] == '=') Fail("{}: separate settings with spaces; commas list values", word);
    if (word[i] == ',') {
      values.emplace_back();
      continue;
    }
    if (word[i] == kEscape && i + 1 < word.size() && (word[i + 1] == ',' || word[i + 1] == '=')) ++i;
    values.back() += word[i];
  }
  return values;
}

std::string EscapeValue(const std::string& value) {
  std::string escaped;
  for (const char c : value) {
    if (c == ',' || c == '=') escaped += kEscape;
    escaped += c;
  }
  return escaped;
}

class SuiteBuilder {
 public:
  explicit SuiteBuilder(OnLoad on_load) : on_load_(std::move(on_load)) {}

  void AddLine(Words words) {
    const double weight = TakeWeight(words);
    for (const Words& combination : Combinations(words)) {
      Workload workload = LoadWorkload(combination);
      if (on_load_) on_load_(workload);
      const auto [position, added] = positions_.try_emplace(workload.id, suite_.size());
      if (added) suite_.push_back({std::move(workload), 0});
      suite_[position->second].weight += weight;
    }
  }

  Suite Finish() && { return std::move(suite_); }

 private:
  static double TakeWeight(Words& words) {
    const bool plain_is_weight =
        words.size() > 1 &&
        std::ranges::any_of(words, [](const std::string& word) { return word.starts_with(kPlainWeight); }) &&
        !HasOwnWeight(LoadSpec({words[0]}));
    std::optional<double> weight;
    std::erase_if(words, [&](const std::string& word) {
      if (!word.starts_with(kMarkedWeight) && !(plain_is_weight && word.starts_with(kPlainWeight)))
        return false;
      if (weight) Fail("weight is given twice");
      weight = ParseNumber(std::string_view(word).substr(word.find('=') + 1));
      if (!weight || *weight <= 0) Fail("{}: a weight is a positive number", word);
      return true;
    });
    return weight.value_or(1);
  }

  // The kernel's word and words with no `=` have one form; a setting has one for each listed value.
  static Words Alternatives(const std::string& word, bool is_kernel) {
    const size_t equals = word.find('=');
    if (is_kernel || equals == std::string::npos) return {word};
    Words values = SplitValues(word, equals + 1);
    for (std::string& value : values) {
      if (values.size() > 1 && value.size() == 3 && value[0] == '0' && ParseInteger(value)) {
        Fail("{}: commas list values, so write numbers with no thousands separator", word);
      }
      value.insert(0, word, 0, equals + 1);
    }
    return values;
  }

  std::vector<Words> Combinations(const Words& words) {
    std::vector<Words> combinations(1);
    for (const std::string& word : words) {
      const Words alternatives = Alternatives(word, &word == words.data());
      if (expanded_ + combinations.size() * alternatives.size() > kMaxSuiteWorkloads) {
        Fail("a suite has at most {} workloads", kMaxSuiteWorkloads);
      }
      std::vector<Words> longer;
      for (const Words& start : combinations) {
        for (const std::string& alternative : alternatives) longer.emplace_back(start).push_back(alternative);
      }
      combinations = std::move(longer);
    }
    expanded_ += combinations.size();
    return combinations;
  }

  OnLoad on_load_;
  Suite suite_;
  std::unordered_map<std::string, size_t> positions_;
  size_t expanded_ = 0;
};

void AddFile(const std::string& path, SuiteBuilder& builder) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  const std::vector<std::string> lines = Split(ReadTextFile(path), '\n');
  bool empty = true;
  for (int line = 0; line < Count(lines); ++line) {
    try {
      Words words = SplitWords(lines[line]);
      if (words.empty()) continue;
      empty = false;
      std::error_code ignored;
      const bool is_path = words[0].find_first_of("./") != std::string::npos ||
                           (!IsBuiltin(words[0]) && std::filesystem::exists(folder / words[0], ignored));
      if (is_path) words[0] = folder / words[0];
      builder.AddLine(std::move(words));
    } catch (const Error& error) {
      Fail("{}:{}: {}", path, line + 1, error.what());
    }
  }
  if (empty) Fail("{} lists no workload", path);
}

}  // namespace

Suite ReadSuites(const std::vector<std::string>& paths, const OnLoad& on_load) {
  SuiteBuilder builder(on_load);
  for (const std::string& path : paths) AddFile(path, builder);
  return std::move(builder).Finish();
}

Suite ShardOf(const Suite& suite, int64_t number, int64_t count) {
  // A trial costs a compile, and a few runs. These are a compile's worth of each.
  constexpr int64_t kOperations = 100'000'000;
  constexpr int64_t kBytes = 20'000'000;
  // In whole numbers, so that every machine agrees.
  std::vector<std::tuple<int64_t, std::string_view, size_t>> costliest;
  for (size_t i = 0; i < suite.size(); ++i) {
    const Work work = CountWork(suite[i].workload.program);
    const auto share = [](double amount, int64_t unit) {
      return static_cast<int64_t>(std::min(amount, 1e18)) / (unit / 100);
    };
    costliest.emplace_back(-(100 + share(work.operations, kOperations) + share(work.bytes, kBytes)),
                           suite[i].workload.id, i);
  }
  std::ranges::sort(costliest);
  std::set<std::pair<int64_t, int64_t>> loads;
  for (int64_t shard = 0; shard < count; ++shard) loads.emplace(0, shard);
  std::set<size_t> own;
  for (const auto& [cost, id, position] : costliest) {
    const auto [load, shard] = loads.extract(loads.begin()).value();
    loads.emplace(load - cost, shard);
    if (shard == number) own.insert(position);
  }
  Suite part;
  for (const size_t position : own) part.push_back(suite[position]);
  return part;
}

std::string SuiteIdentity(const Suite& suite) {
  std::vector<std::string> ids;
  for (const SuiteEntry& entry : suite) ids.push_back(entry.workload.id);
  std::ranges::sort(ids);
  return Hash(Join(ids));
}

Suite ExpandWorkloads(const std::vector<std::string>& words, const OnLoad& on_load) {
  SuiteBuilder builder(on_load);
  builder.AddLine(words);
  return std::move(builder).Finish();
}

std::optional<std::string> SuiteLineBeforeWeight(const WorkloadSpec& spec) {
  Words words = {SplitWords(spec.text).at(0)};
  if (!IsBuiltin(words[0])) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(spec.source.name, ignored)) return std::nullopt;
    words[0] = std::filesystem::absolute(words[0]);
  }
  for (const auto& [name, value] : spec.settings) words.push_back(name + "=" + EscapeValue(value));
  std::string line;
  for (const std::string& word : words) line += QuoteWord(word) + " ";
  words.emplace_back(HasOwnWeight(spec) ? kMarkedWeight : kPlainWeight);
  line += words.back();
  if (line.find_first_of("\r\n") != std::string::npos || SplitWords(line) != words) return std::nullopt;
  return line;
}

}  // namespace hone

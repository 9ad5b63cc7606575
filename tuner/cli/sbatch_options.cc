#include "tuner/cli/sbatch_options.h"

#include <algorithm>
#include <array>

#include "search_spaces/text.h"

namespace hone {
namespace {

// The short options that take no value, so that another may follow in the same word.
constexpr std::string_view kShortFlags = "hHOQsvVW";

enum class Effect : uint8_t { kNone, kDependency, kArray, kTime, kClusters, kWait, kQuiet, kRefused };

struct Rule {
  std::string_view name;
  char letter;  // 0 if it has no short form
  Effect effect;
  std::string_view why_refused;
};

constexpr std::string_view kSubmitsNothing = "with it sbatch submits no job";

// No other option's whole name starts one of these, so a word that starts one is short for it, or ambiguous.
constexpr auto kRules = std::to_array<Rule>({
    {"dependency", 'd', Effect::kDependency},
    {"array", 'a', Effect::kArray},
    {"time", 't', Effect::kTime},
    {"clusters", 'M', Effect::kClusters},
    {"wait", 'W', Effect::kWait},
    {"quiet", 'Q', Effect::kQuiet},
    {"partition", 'p', Effect::kRefused, "name partitions with hone's own -p"},
    {"wrap", 0, Effect::kRefused, "it would run in place of hone's scripts"},
    {"test-only", 0, Effect::kRefused, kSubmitsNothing},
    {"help", 'h', Effect::kRefused, kSubmitsNothing},
    {"usage", 0, Effect::kRefused, kSubmitsNothing},
    {"version", 'V', Effect::kRefused, kSubmitsNothing},
});

struct Option {
  std::string name;  // with its dashes
  std::optional<std::string> value;

  bool IsLong() const { return name.starts_with("--"); }
  bool TakesValue() const { return IsLong() || kShortFlags.find(name[1]) == std::string_view::npos; }
  // As one word, so that sbatch can never take the value for the script.
  std::string Word() const { return name + (IsLong() && value ? "=" : "") + value.value_or(""); }
};

void AppendOptionsOf(const std::string& word, std::vector<Option>& options) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    Option& option = options.emplace_back(Option{word.substr(0, equals)});
    if (equals != std::string::npos) option.value = word.substr(equals + 1);
    return;
  }
  for (size_t i = 1; i < word.size(); ++i) {
    Option& option = options.emplace_back(Option{{'-', word[i]}});
    if (!option.TakesValue()) continue;
    if (i + 1 < word.size()) option.value = word.substr(i + 1);
    return;
  }
}

std::vector<Option> SplitOptions(const std::vector<std::string>& words) {
  std::vector<Option> options;
  for (const std::string& word : words) {
    const bool awaited = !options.empty() && options.back().TakesValue() && !options.back().value;
    if (word.starts_with('-') && word != "-" && word != "--") {
      AppendOptionsOf(word, options);
    } else if (awaited && word != "--") {
      options.back().value = word;
    } else {
      Fail("--sbatch={}: it is neither an option nor the value of one, and hone supplies the scripts", word);
    }
  }
  return options;
}

Rule RuleFor(const Option& option) {
  const auto* found = std::ranges::find_if(kRules, [&](const Rule& rule) {
    return option.IsLong() ? rule.name.starts_with(option.name.substr(2)) : rule.letter == option.name[1];
  });
  if (found == kRules.end()) return {};
  // These two do not reach sbatch, which has to see a misuse to refuse it.
  const bool is_flag = found->effect == Effect::kWait || found->effect == Effect::kQuiet;
  return is_flag && option.value ? Rule{} : *found;
}

// A limit on how many tasks run at once, as in 0-7%2, may be added.
void RequireEveryShard(const Option& array, int64_t shards) {
  const std::string tasks = fmt::format("0-{}", shards - 1);
  if (Split(array.value.value_or(""), '%')[0] != tasks)
    Fail("--sbatch={}: the array's tasks are the --shards, {}; to run N at once, give --array={}%N",
         array.Word(), tasks, tasks);
}

}  // namespace

SbatchOptions ReadSbatchOptions(const std::vector<std::string>& words, int64_t shards) {
  SbatchOptions sorted;
  for (const Option& option : SplitOptions(words)) {
    const Rule rule = RuleFor(option);
    switch (rule.effect) {
      case Effect::kRefused:
        Fail("--sbatch={}: {}", option.Word(), rule.why_refused);
      case Effect::kArray:
        RequireEveryShard(option, shards);
        [[fallthrough]];
      case Effect::kDependency:
        sorted.for_arrays.push_back(option.Word());
        break;
      case Effect::kWait:
        sorted.waits = true;
        break;
      case Effect::kQuiet:  // It would hide the job's number, which is all that sbatch prints.
        break;
      case Effect::kTime:
      case Effect::kClusters:
      case Effect::kNone:
        sorted.for_every_job.push_back(option.Word());
    }
    sorted.names_time |= rule.effect == Effect::kTime;
    sorted.names_clusters |= rule.effect == Effect::kClusters;
  }
  return sorted;
}

}  // namespace hone

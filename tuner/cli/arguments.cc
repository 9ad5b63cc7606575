#include "tuner/cli/arguments.h"
#include "tuner/cli/output.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "results/overwrite_guard.h"
#include "runtime/kernel_compiler.h"
#include "search_spaces/problem/problem.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr const char* kDefaultDatabase = "hone.db";

std::optional<std::string> NamedDatabase(const CommonArguments& arguments) {
  const char* from_environment = std::getenv("HONE_DB");
  if (arguments.database || from_environment == nullptr || *from_environment == '\0')
    return arguments.database;
  return from_environment;
}

// Such as `T=unsigned int`, once the shell has taken its quotes off; but not `M=4 N=4` or `M=4, 8`.
bool IsOneSettingWithSpaces(const std::string& word) {
  const size_t equals = word.find('=');
  if (word.find(' ') < equals || word.find_first_of("'\"=", equals + 1) != std::string::npos) return false;
  return SplitWords(word).size() > 1;
}

// Whether an argument is one word as it stands. Any other is split, or joined to its neighbours, as on a line
// of a suite. `next` is the argument after it, or "".
bool IsWholeWord(const std::string& word, const std::string& next) {
  std::error_code ignored;
  if (std::filesystem::exists(word, ignored) ||
      std::filesystem::exists(word.substr(0, word.rfind(':')), ignored))
    return true;
  if (word.find('=') == std::string::npos) return !word.starts_with(',') && !word.ends_with(',');
  const bool has_empty_value = word.ends_with('=') && next.find('=') != std::string::npos;
  return has_empty_value || IsOneSettingWithSpaces(word);
}

// The shell has split the words, unless the whole workload came in quotes. A path is never split.
std::vector<std::string> Words(const CommonArguments& arguments) {
  const std::vector<std::string>& given = arguments.workload;
  std::string text;
  for (size_t i = 0; i < given.size(); ++i) {
    const bool whole = IsWholeWord(given[i], i + 1 < given.size() ? given[i + 1] : "");
    text += (whole ? QuoteWord(given[i]) : given[i]) + " ";
  }
  return SplitWords(text);
}

void NoteInputsOf(const Workload& workload) {
  if (!IsBuiltin(SplitWords(workload.spec.text).at(0))) NoteInput(workload.spec.source.name);
  if (!workload.problem) return;
  for (const Source& file : workload.problem->files) NoteInput(file.name);
  const auto note = [](const Fill& fill) {
    if (fill.kind == Fill::Kind::kFile) NoteInput(fill.path);
  };
  for (const ProblemArgument& argument : workload.problem->arguments) {
    note(argument.fill);
    if (argument.expectation && argument.expectation->reference) note(*argument.expectation->reference);
  }
}

}  // namespace

bool IsSuite(const std::string& word) { return llvm::StringRef(word).ends_with_insensitive(".suite"); }

std::string DatabasePath(const CommonArguments& arguments) {
  return NamedDatabase(arguments).value_or(kDefaultDatabase);
}

std::vector<Database> OpenBases(const CommonArguments& arguments) {
  std::vector<Database> bases;
  bases.reserve(arguments.bases.size());
  for (const std::string& path : arguments.bases) bases.emplace_back(path, sql::Access::kRead);
  const char* from_environment = std::getenv("HONE_BASE_DB");
  if (bases.empty() && from_environment != nullptr && *from_environment != '\0')
    bases.emplace_back(from_environment, sql::Access::kRead);
  return bases;
}

std::vector<Database> OpenLayers(const CommonArguments& arguments) {
  std::vector<Database> layers = OpenBases(arguments);
  if (NamedDatabase(arguments) || std::filesystem::exists(kDefaultDatabase))
    layers.emplace(layers.begin(), DatabasePath(arguments), sql::Access::kRead);
  if (layers.empty())
    fmt::print(stderr, "hone: there is no {} and no --db, so the default schedule is used\n",
               kDefaultDatabase);
  return layers;
}

void CheckOutputIfGiven(const std::string& output) {
  if (!output.empty()) CheckOutput(output);
}

void NoteCommonFiles(const CommonArguments& arguments) {
  NoteDatabase(DatabasePath(arguments));
  for (const std::string& library : LibraryPaths(arguments)) NoteInput(library);
}

std::vector<std::string> LibraryPaths(const CommonArguments& arguments) {
  std::vector<std::string> paths;
  for (const std::string& name : arguments.libraries) {
    const bool bare = name.find_first_of("./") == std::string::npos;
    paths.push_back(std::filesystem::is_regular_file(name) ? std::filesystem::absolute(name).string()
                                                           : (bare ? "lib" + name + ".so" : name));
  }
  return paths;
}

void LinkLibraries(const CommonArguments& arguments) {
  for (const std::string& path : LibraryPaths(arguments)) KernelCompiler::Shared().session().Link(path);
}

WorkloadSpec ReadSpec(const CommonArguments& arguments) {
  const std::vector<std::string> words = Words(arguments);
  if (!words.empty() && IsSuite(words[0]))
    Fail("this command takes one workload, not the suite {}", words[0]);
  WorkloadSpec spec = LoadSpec(words);
  if (!IsBuiltin(words[0])) NoteInput(spec.source.name);
  return spec;
}

Workload BindAndNote(WorkloadSpec spec) {
  Workload workload = BindWorkload(std::move(spec));
  NoteInputsOf(workload);
  return workload;
}

Suite ReadWorkloads(const CommonArguments& arguments) {
  const std::vector<std::string> words = Words(arguments);
  const bool are_suites = !words.empty() && IsSuite(words[0]);
  if (are_suites) {
    if (const auto other = std::ranges::find_if_not(words, IsSuite); other != words.end())
      Fail("'{}' cannot follow a suite; sizes belong inside the file", *other);
    std::ranges::for_each(words, NoteInput);
  }
  return are_suites ? ReadSuites(words, NoteInputsOf) : ExpandWorkloads(words, NoteInputsOf);
}

Suite StoredWorkloads(Database& database, const Key& own) {
  Suite suite;
  for (const Entry& entry : database.Entries()) {
    if (entry.key.hardware != own.hardware || entry.key.timing != own.timing) continue;
    if (std::optional<WorkloadSpec> spec = database.FindWorkload(entry.key.workload)) {
      suite.push_back({BindWorkload(std::move(*spec))});
    } else {
      fmt::print(stderr, "hone: the source of {} is not stored; name it to include it\n",
                 Printable(entry.workload));
    }
  }
  return suite;
}

double ParseSeconds(std::string_view option, std::string_view text) {
  static const std::map<std::string_view, double> units = {{"ms", 1e-3}, {"s", 1},    {"sec", 1},  {"m", 60},
                                                           {"min", 60},  {"h", 3600}, {"d", 86400}};
  double seconds = ParseNumber(text).value_or(0);
  for (std::string_view rest = ParseNumber(text) ? "" : text; !rest.empty();) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789."), rest.size());
    const size_t letters = std::min(rest.find_first_of("0123456789.", digits), rest.size());
    const std::optional<double> amount = ParseNumber(rest.substr(0, digits));
    const auto unit = units.find(rest.substr(digits, letters - digits));
    seconds += amount && unit != units.end() ? *amount * unit->second : NAN;
    rest.remove_prefix(letters);
  }
  if (!(seconds > 0)) Fail("{} {}: expected a positive time, such as 500ms, 10s, 5m or 1h30m", option, text);
  return seconds;
}

double ParseSecondsWithUnit(std::string_view option, std::string_view text) {
  if (ParseNumber(text)) Fail("{0} {1}: the time needs a unit, as in {0} {1}d for days", option, text);
  return ParseSeconds(option, text);
}

}  // namespace hone

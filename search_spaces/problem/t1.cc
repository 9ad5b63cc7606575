#include "search_spaces/problem/t1.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "search_spaces/arithmetic.h"
#include "search_spaces/problem/includes.h"
#include "search_spaces/text.h"
#include "search_spaces/workload.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using python::Formula;
using python::Operator;
using python::Value;

bool InName(char c) { return llvm::isAlnum(c) || c == '_'; }
bool Less(const Value& a, const Value& b) { return IsTrue(Apply(Operator::kLess, a, b)); }

template <typename Read>
auto WithRoot(const Source& file, const Read& read) try {
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth > kMaxBracketNesting) Fail("it is nested too deeply");
    return true;
  };
  const Json json = Json::parse(file.text, shallow, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  return read(Field(json));
} catch (const Json::exception& error) {
  Fail("{} is not valid JSON: {}", file.name, llvm::StringRef(error.what()).split("] ").second.str());
} catch (const Error& error) {
  Fail("{}: {}", file.name, error.what());
}

enum class ParameterType : uint8_t { kInt, kUnsigned, kFloat, kBool, kString };

Value Typed(const Value& value, ParameterType type) {
  using enum ParameterType;
  if (value.As<python::List>() != nullptr) Fail("a value is itself a list");
  if (type == kString) {
    std::string text = SourceText(value);
    if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == '\\'; }))
      Fail("a value may hold no backslash or control character");
    return text;
  }
  const double number = ToFloat(value);
  if (type == kBool) return IsTrue(value);
  if (!std::isfinite(number) || (type != kFloat && number != std::floor(number)) ||
      (type == kUnsigned && number < 0))
    Fail("{} is not of the parameter's Type", Repr(value));
  return type == kFloat ? Value(number) : Value(Truncate(value));
}

// Appends the parameter, and its default's position.
void ReadParameter(const Field& field, Settings& settings, Parameters& parameters) {
  const std::string name = field.Get("Name").Text();
  if (name.empty() || llvm::isDigit(name[0]) || !std::ranges::all_of(name, InName))
    field.Refuse(fmt::format("'{:.60}' is not an identifier", name));
  if (std::ranges::count(parameters.variables, name, &python::Variable::name) > 0)
    field.Refuse(fmt::format("there are two parameters named {}", name));
  const auto type =
      static_cast<ParameterType>(field.Get("Type").Keyword({"int", "uint", "float", "bool", "string"}));
  const bool textual = type == ParameterType::kString;
  const Field listed = field.Get("Values");
  std::vector<Value> given;
  if (const auto fixed = settings.extract(name)) {
    given = {textual ? Value(fixed.mapped()) : Formula(fixed.mapped(), {}).Evaluate()};
  } else if (listed.IsText()) {
    const Value value = listed.Constant({parameters.variables});
    given = value.As<python::List>() != nullptr ? Elements(value) : std::vector{value};
  } else {
    for (const Field& item : listed.Items()) given.push_back(item.Literal());
  }
  if (given.empty()) listed.Refuse(name + " has no values");

  std::vector<Value> values;
  std::set<std::string> seen;
  for (const Value& value : given) {
    Value typed = listed.Placed([&] { return Typed(value, type); });
    if (seen.insert(Repr(typed)).second) values.push_back(std::move(typed));
  }
  Value by_default = values[0];
  for (const Field& item : field.Items("Default")) {
    const Value value = textual ? item.Literal() : item.Constant({});
    by_default = item.Placed([&] { return Typed(value, type); });
  }
  if (!textual) std::ranges::sort(values, Less);
  const auto position = textual ? std::find(values.begin(), values.end(), by_default)
                                : std::lower_bound(values.begin(), values.end() - 1, by_default, Less);
  parameters.defaults.push_back(static_cast<int>(position - values.begin()) % Count(values));
  parameters.variables.push_back({name, std::move(values)});
}

// With ProblemSize, unless a tuned parameter enters it.
python::Names NamesOf(const Field& root, const Parameters& parameters) {
  python::Names names{parameters.variables};
  const std::optional<Field> kernel = root.Find("KernelSpecification");
  std::vector<Value> sizes;
  for (const Field& size : kernel ? kernel->Items("ProblemSize") : std::vector<Field>()) {
    if (!size.ToFormula(names).uses().empty()) return names;
    sizes.push_back(size.Constant(names));
  }
  if (!sizes.empty()) names.constants["ProblemSize"] = MakeList(std::move(sizes));
  return names;
}

Parameters ParametersOf(const Field& root, Settings settings) {
  const Field space = root.Get("ConfigurationSpace");
  const std::vector<Field> listed = space.Get("TuningParameters").Items();
  if (Count(listed) > kMaxParameters) Fail("a problem has at most {} parameters", kMaxParameters);
  Parameters parameters;
  std::vector<std::string> known;
  for (const Field& field : listed) {
    ReadParameter(field, settings, parameters);
    known.push_back(parameters.variables.back().name);
  }
  for (const auto& [name, value] : settings)
    Fail("it has no parameter '{}' (it has {}){}", name, Join(known), Suggest(name, known));
  const python::Names names = NamesOf(root, parameters);
  for (const Field& condition : space.Items("Conditions"))
    parameters.conditions.push_back(
        (condition.IsText() ? condition : condition.Get("Expression")).ToFormula(names));
  return parameters;
}

Language LanguageOf(const Field& kernel, const fs::path& file) {
  const std::vector<std::string> names = {"C",      "C++", "CUDA",   "LLVM",       "MLIR",
                                          "OpenCL", "HIP", "Vulkan", "Hypertuner", "Fortran"};
  const int number = kernel.Get("Language").Keyword(names);
  if (number > static_cast<int>(Language::kMlir))
    Fail(
        "hone cannot compile {}: it takes C, C++, CUDA, LLVM and MLIR. `hone space` can count this file's "
        "points",
        names[number]);
  // Kernel Tuner calls both C.
  return number == 0 && HasCxxExtension(file) ? Language::kCxx : static_cast<Language>(number);
}

// It is written into the source, and may name a template's instance.
std::string KernelName(const Field& kernel) {
  const auto checked = [](const Field& field, std::string_view punctuation, std::string_view what) {
    std::string text = field.Text();
    const auto allowed = [&](char c) { return InName(c) || punctuation.find(c) != std::string_view::npos; };
    if (text.empty() || !std::ranges::all_of(text, allowed)) field.Refuse(fmt::format("it is not {}", what));
    return text;
  };
  const std::string name = checked(kernel.Get("KernelName"), ":<>, .", "a function's name");
  std::vector<std::string> types;
  for (const Field& type : kernel.Items("KernelTypeNames"))
    types.push_back(checked(type, ":<>, *-", "a template's argument"));
  return types.empty() ? name : fmt::format("{}<{}>", name, Join(types));
}

void ReadOptions(const Field& kernel, Problem& problem) {
  const std::optional<Field> listed = kernel.Find("CompilerOptions");
  if (!listed) return;
  std::vector<std::string> words;
  for (const Field& option : listed->Items()) llvm::append_range(words, SplitWords(option.Text()));
  problem.options = listed->Placed([&] { return ParseOptions(words); });
  for (const std::string& word : words) {
    // With these flags it makes no difference to the identity whether the value is a word of its own.
    const bool joins = llvm::is_contained({"-I", "-L", "-isystem", "-l", "-D"}, word);
    problem.identity += joins ? word : word + "\n";
  }
}

void ReadSource(const Field& kernel, const fs::path& folder, Problem& problem) {
  const fs::path written = kernel.Get("KernelFile").Text();
  problem.language = LanguageOf(kernel, written);
  problem.kernel = KernelName(kernel);
  problem.folder = folder;
  ReadOptions(kernel, problem);
  // Kernel Tuner also looks in the folder above.
  fs::path path = folder / written;
  if (const fs::path above = folder.parent_path() / written; !fs::exists(path) && fs::exists(above))
    path = above;
  auto [files, hash] =
      ReadWithIncludes(path.lexically_normal(), EveryInstance(problem.options, problem.parameters, folder),
                       problem.parameters);
  problem.files = std::move(files);
  problem.source_hash = std::move(hash);
  // Kernel Tuner compiles C with g++, so its kernels may say this outright.
  const llvm::StringRef text = problem.files[0].text;
  const bool only_cxx = text.contains("\nextern \"C\"") || text.starts_with("extern \"C\"");
  if (problem.for_kernel_tuner && problem.language == Language::kC && only_cxx &&
      !text.contains("__cplusplus"))
    problem.language = Language::kCxx;
}

// Kernel Tuner's macros give a CPU kernel a grid too. Where none is read, the grid cannot change the results.
bool HasGrid(const Problem& problem) {
  if (problem.language == Language::kCuda || problem.language == Language::kLlvm) return true;
  if (!problem.for_kernel_tuner || problem.language == Language::kMlir) return false;
  const auto reads = [&](const char* macro) {
    return std::ranges::count(problem.parameters.variables, macro, &python::Variable::name) == 0 &&
           problem.Mentions(macro);
  };
  return std::ranges::any_of(
      std::array{"grid_size_x", "grid_size_y", "grid_size_z", "block_size_x", "block_size_y", "block_size_z"},
      reads);
}

// The first limit that is reached ends the search.
void ReadBudget(const Field& root, Problem& problem) {
  const auto tighten = [](auto& limit, auto amount) {
    limit = limit == 0 ? amount : std::min(limit, amount);
  };
  for (const Field& budget : root.Items("Budget")) {
    const int type =
        budget.Get("Type").Keyword({"TuningDuration", "ConfigurationCount", "ConfigurationFraction"});
    const double amount = budget.Get("BudgetValue").Number();
    if (!(amount > 0)) budget.Refuse("BudgetValue is not positive");
    if (type == 0) {
      tighten(problem.budget_seconds, amount);
    } else {
      const double unit = type == 1 ? 1 : MakeParameterSpace(problem.parameters)->Size().points;
      tighten(problem.budget_trials, static_cast<int64_t>(std::min(std::ceil(amount * unit), 1e18)));
    }
  }
}

}  // namespace

bool IsProblemFile(std::string_view path) { return llvm::StringRef(path).ends_with_insensitive(".json"); }

bool IsMlirFile(std::string_view path) { return llvm::StringRef(path).ends_with_insensitive(".mlir"); }

Parameters ReadParameters(const Source& file, const Settings& settings) {
  return WithRoot(file, [&](const Field& root) { return ParametersOf(root, settings); });
}

bool ListsParameter(const Source& file, std::string_view name) try {
  return WithRoot(file, [&](const Field& root) {
    const auto is_named = [&](const Field& parameter) { return parameter.Get("Name").Text() == name; };
    return std::ranges::any_of(root.Get("ConfigurationSpace").Items("TuningParameters"), is_named);
  });
} catch (const Error&) {
  return false;
}

Problem ReadProblem(const Source& file, const Settings& settings) {
  return WithRoot(file, [&](const Field& root) {
    Problem problem{.parameters = ParametersOf(root, settings)};
    const python::Names names = NamesOf(root, problem.parameters);
    const Field kernel = root.Get("KernelSpecification");
    const fs::path folder = fs::absolute(file.name).lexically_normal().parent_path();
    problem.for_kernel_tuner = kernel.Find("ProblemSize").has_value();
    ReadSource(kernel, folder, problem);
    std::string shared_bytes = "0";
    for (const Field& bytes : kernel.Items("SharedMemory"))
      shared_bytes = "(" + bytes.ToFormula(names).text() + ")";
    ReadArguments(kernel, names, folder, problem, shared_bytes);
    ReadBudget(root, problem);

    std::vector<std::string> formulas;
    for (const Formula& condition : problem.parameters.conditions) formulas.push_back(condition.text());
    if (HasGrid(problem)) llvm::append_range(formulas, ReadLaunch(kernel, names, shared_bytes, problem));
    std::string& identity = problem.identity;
    identity += fmt::format("{} {} {}\n", static_cast<int>(problem.language), problem.for_kernel_tuner,
                            problem.kernel);
    for (const auto& [name, value] : names.constants) identity += Repr(value);
    for (const auto& [name, values] : problem.parameters.variables)
      identity += name + Repr(python::MakeList(values));
    for (const int position : problem.parameters.defaults) identity += fmt::format(" {}", position);
    for (const std::string& formula : formulas) {
      std::ranges::remove_copy_if(formula + ";", std::back_inserter(identity), llvm::isSpace);
    }
    return problem;
  });
}

}  // namespace hone

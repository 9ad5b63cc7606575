#include "search_spaces/problem/t1.h"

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

constexpr std::string_view kAxes = "XYZ";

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
  const bool cxx = file.extension() == ".cpp" || file.extension() == ".cc" || file.extension() == ".cxx";
  return number == 0 && cxx ? Language::kCxx : static_cast<Language>(number);
}

// Kernel Tuner's grid is ProblemSize over the divisors. KTT's is GlobalSize, in blocks or in threads.
LaunchFormulas ReadLaunch(const Field& kernel, const python::Names& names, const std::string& shared_bytes) {
  const auto along = [&](std::string_view key, int axis, const std::string& otherwise) {
    const std::optional<Field> sizes = kernel.Find(key);
    const std::optional<Field> size = sizes ? sizes->Find(kAxes.substr(axis, 1)) : std::nullopt;
    return size ? size->ToFormula(names).text() : otherwise;
  };
  const std::vector<Field> problem_size = kernel.Items("ProblemSize");
  const std::optional<Field> unit = kernel.Find("GlobalSizeType");
  LaunchFormulas launch{.shared_bytes = Formula(shared_bytes, names)};
  for (int axis = 0; axis < 3; ++axis) {
    const std::string usual = fmt::format("block_size_{}", llvm::toLower(kAxes[axis]));
    const bool has_usual = std::ranges::count(names.variables, usual, &python::Variable::name) > 0;
    const std::string threads = along("LocalSize", axis, has_usual ? usual : "1");
    std::string size = "1";
    std::vector<std::string> divisors;
    if (problem_size.empty()) {
      size = along("GlobalSize", axis, "1");
      if (unit && unit->Keyword({"OpenCL", "CUDA", "Vulkan"}) == 0) divisors = {threads};
    } else if (axis < Count(problem_size)) {
      size = problem_size[axis].ToFormula(names).text();
      const std::string key = fmt::format("GridDiv{}", kAxes[axis]);
      if (!kernel.Find(key)) divisors = {threads};
      for (const Field& divisor : kernel.Items(key)) divisors.push_back(divisor.ToFormula(names).text());
    }
    launch.threads[axis] = Formula(threads, names);
    launch.blocks[axis] = Formula(
        divisors.empty() ? size : fmt::format("-(-({}) // (({})))", size, Join(divisors, ") * (")), names);
  }
  return launch;
}

void ReadSource(const Field& kernel, const fs::path& folder, Problem& problem) {
  const fs::path written = kernel.Get("KernelFile").Text();
  problem.language = LanguageOf(kernel, written);
  problem.kernel = kernel.Get("KernelName").Text();
  // It is written into the source, and may name a template's instance.
  const auto in_instance = [](char c) { return InName(c) || llvm::StringRef(":<>, .").contains(c); };
  if (problem.kernel.empty() || !std::ranges::all_of(problem.kernel, in_instance))
    kernel.Get("KernelName").Refuse("it is not a function's name");

  std::vector<std::string> folders;
  const auto add = [&](std::string option) {
    problem.identity += option + "\n";
    for (const std::string_view flag : {"-I", "-L", "-isystem"}) {
      if (!option.starts_with(flag)) continue;
      const fs::path path = (folder / option.substr(flag.size())).lexically_normal();
      if (flag == "-I") folders.push_back(path);
      option = std::string(flag) + path.string();
    }
    problem.options.push_back(std::move(option));
  };
  std::string flag;
  for (const Field& option : kernel.Items("CompilerOptions")) {
    for (const std::string& word : SplitWords(option.Text())) {
      flag += word;
      if (flag != "-I" && flag != "-L" && flag != "-isystem" && flag != "-l" && flag != "-D")
        add(std::exchange(flag, ""));
    }
  }
  // Kernel Tuner also looks in the folder above.
  fs::path path = folder / written;
  if (const fs::path above = folder.parent_path() / written; !fs::exists(path) && fs::exists(above))
    path = above;
  // A parameter or a macro may name a file to include.
  std::vector<std::string> mentions = problem.options;
  for (const python::Variable& variable : problem.parameters.variables) {
    for (const Value& value : variable.values) {
      if (value.As<std::string>() != nullptr) mentions.push_back(*value.As<std::string>());
    }
  }
  problem.files = ReadWithIncludes(path.lexically_normal(), folders, mentions);
  std::string hashes;
  for (const Source& file : problem.files) hashes += Hash(file.text);
  problem.source_hash = Hash(hashes);
}

void ReadBudget(const Field& root, Problem& problem) {
  for (const Field& budget : root.Items("Budget")) {
    const int type =
        budget.Get("Type").Keyword({"TuningDuration", "ConfigurationCount", "ConfigurationFraction"});
    const double amount = budget.Get("BudgetValue").Number();
    if (!(amount > 0)) budget.Refuse("BudgetValue is not positive");
    if (type == 0) {
      problem.budget_seconds = amount;
    } else {
      const double unit = type == 1 ? 1 : MakeParameterSpace(problem.parameters)->Size().points;
      problem.budget_trials = static_cast<int64_t>(std::min(std::ceil(amount * unit), 1e18));
    }
  }
}

}  // namespace

bool IsProblemFile(std::string_view path) { return llvm::StringRef(path).ends_with_insensitive(".json"); }

bool IsMlirFile(std::string_view path) { return llvm::StringRef(path).ends_with_insensitive(".mlir"); }

Parameters ReadParameters(const Source& file, const Settings& settings) {
  return WithRoot(file, [&](const Field& root) { return ParametersOf(root, settings); });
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
    if (problem.language == Language::kCuda || problem.language == Language::kLlvm)
      problem.launch = ReadLaunch(kernel, names, shared_bytes);
    ReadBudget(root, problem);

    std::vector<Formula> formulas = problem.parameters.conditions;
    if (const std::optional<LaunchFormulas>& launch = problem.launch) {
      formulas.insert(formulas.end(), launch->blocks.begin(), launch->blocks.end());
      formulas.insert(formulas.end(), launch->threads.begin(), launch->threads.end());
      formulas.push_back(launch->shared_bytes);
    }
    std::string& identity = problem.identity;
    identity += fmt::format("{} {} {}\n", static_cast<int>(problem.language), problem.for_kernel_tuner,
                            problem.kernel);
    for (const auto& [name, value] : names.constants) identity += Repr(value);
    for (const auto& [name, values] : problem.parameters.variables)
      identity += name + Repr(python::MakeList(values));
    for (const int position : problem.parameters.defaults) identity += fmt::format(" {}", position);
    for (const Formula& formula : formulas) {
      std::ranges::remove_copy_if(formula.text() + ";", std::back_inserter(identity), llvm::isSpace);
    }
    return problem;
  });
}

Program ProgramOf(const Problem& problem) {
  Program program;
  for (const ProblemArgument& argument : problem.arguments) program.tensors.push_back(argument.tensor);
  return program;
}

}  // namespace hone

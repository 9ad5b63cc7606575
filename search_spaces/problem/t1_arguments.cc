// The Arguments and ReferenceArguments of a T1 file.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "search_spaces/arithmetic.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using enum ScalarType;

// Integers with no stated range stay below this, and below their number, so that they are safe as indices.
constexpr int64_t kDefaultIntegerBound = 100;

enum class Memory : uint8_t { kScalar, kVector, kLocal, kSymbol };

// The type of its parts, and how many an element has.
std::pair<ScalarType, int64_t> ReadType(const Field& argument) {
  std::vector<std::string> names = {"custom", "bool",  "int8",   "uint8", "int16",
                                    "uint16", "int32", "uint32", "int64", "uint64"};
  std::vector<std::pair<ScalarType, int64_t>> types;
  for (const ScalarType type : {kU8, kBool, kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64})
    types.emplace_back(type, 1);
  for (const auto& [name, type] : {std::pair("half", kF16), {"float", kF32}, {"double", kF64}}) {
    for (const int lanes : {1, 2, 4, 8, 16}) {
      names.push_back(name + (lanes > 1 ? std::to_string(lanes) : ""));
      types.emplace_back(type, lanes);
    }
  }
  const int number = argument.Get("Type").Keyword(names);
  if (number == 0) return {kU8, argument.Get("TypeSize").Whole({}, 1, 4096)};
  // KTT takes TypeSize for the size of the elements that it reads or generates.
  const int64_t bytes = Bytes(types[number].first) * types[number].second;
  const std::optional<Field> stated = argument.Find("TypeSize");
  if (stated && argument.Find("DataSource") && stated->Number() != static_cast<double>(bytes))
    stated->Refuse(fmt::format("an element of Type {} has {} bytes", names[number], bytes));
  return types[number];
}

class ArgumentReader {
 public:
  ArgumentReader(const python::Names& names, const std::string& folder, Problem& problem)
      : names_(names), folder_(folder), problem_(problem) {}

  // Returns whether it is marked as an Output.
  bool ReadArgument(const Field& field, std::string& shared_bytes) {
    const auto memory =
        static_cast<Memory>(field.Get("MemoryType").Keyword({"Scalar", "Vector", "Local", "Symbol"}));
    const auto [type, lanes] = ReadType(field);
    if (memory == Memory::kLocal) {
      shared_bytes +=
          fmt::format(" + ({}) * {}", field.Get("Size").ToFormula(names_).text(), lanes * Bytes(type));
      return false;
    }
    const std::optional<Field> name = field.Find("Name");
    Tensor tensor{name ? name->Text() : fmt::format("arg{}", problem_.arguments.size()), Role::kInput, type};
    if (Find(tensor.name) != nullptr)
      field.Refuse(fmt::format("there are two arguments named {}", tensor.name));
    if (memory == Memory::kVector || (memory == Memory::kSymbol && field.Find("Size")))
      tensor.shape = {field.Get("Size").Whole(names_, 0, kMaxTensorBytes / (lanes * Bytes(type)))};
    if (lanes > 1) tensor.shape.push_back(lanes);

    const std::optional<Field> marked = field.Find("Output");
    const bool is_output = marked && IsTrue(marked->Literal());
    const std::optional<Field> place = field.Find("MemType");
    if (memory == Memory::kSymbol || (place && place->Keyword({"Constant", "Global"}) == 0)) {
      tensor.role = Role::kConstant;
    } else if (memory == Memory::kVector) {
      const std::optional<Field> access = field.Find("AccessType");
      const int kind = access ? access->Keyword({"ReadOnly", "WriteOnly", "ReadWrite"}) : 2;
      tensor.role = std::array{Role::kInput, Role::kOutput, Role::kUpdated}[kind];
    }
    if (is_output && !tensor.IsResult()) field.Refuse("an Output must be a Vector that is not ReadOnly");
    tensor.by_value = memory == Memory::kScalar;
    const ProblemArgument& argument = problem_.arguments.emplace_back(
        ProblemArgument{tensor, memory != Memory::kSymbol, ReadFill(field, tensor)});
    problem_.identity += fmt::format("{} {} {} {} {} {}\n", tensor.name, static_cast<int>(tensor.role),
                                     tensor.TypeText(), argument.passed, tensor.by_value, is_output);
    return is_output;
  }

  void ReadReference(const Field& field) {
    const std::string name = field.Get("TargetName").Text();
    ProblemArgument* target = Find(name);
    if (target == nullptr || !target->tensor.IsResult())
      field.Refuse(fmt::format("TargetName '{}' is no argument that the kernel writes", name));
    if (target->expectation) field.Refuse(fmt::format("{} has two references", name));
    Expectation& expectation = target->expectation.emplace();
    if (field.Find("FillType") || field.Find("FillValue") || field.Find("DataSource"))
      expectation.reference = ReadFill(field, target->tensor);
    if (const std::optional<Field> method = field.Find("ValidationMethod")) {
      expectation.method = static_cast<Expectation::Method>(
          method->Keyword({"SideBySideComparison", "AbsoluteDifference", "SideBySideRelativeComparison"}));
    }
    if (const std::optional<Field> threshold = field.Find("ValidationThreshold")) {
      expectation.threshold = threshold->Number();
      if (!(*expectation.threshold >= 0)) threshold->Refuse("it is negative");
    }
    problem_.identity += fmt::format("{} {} {}\n", name, static_cast<int>(expectation.method),
                                     expectation.threshold.value_or(-1));
  }

 private:
  ProblemArgument* Find(const std::string& name) {
    const auto found = std::ranges::find(problem_.arguments, name,
                                         [](const ProblemArgument& one) { return one.tensor.name; });
    return found != problem_.arguments.end() ? &*found : nullptr;
  }

  Fill ReadFill(const Field& field, const Tensor& tensor) {
    enum Type : uint8_t { kConstant, kRandom, kGenerator, kBinaryRaw, kScript, kBinaryHdf };
    const std::optional<Field> stated = field.Find("FillType");
    const std::optional<Field> value = field.Find("FillValue");
    if (!stated && field.Find("DataSource")) field.Refuse("DataSource needs a FillType");
    int type = value || tensor.IsScalar() || !tensor.IsGiven() ? kConstant : kRandom;
    if (stated)
      type = stated->Keyword({"Constant", "Random", "Generator", "BinaryRaw", "Script", "BinaryHDF"});
    if (type == kScript)
      stated->Refuse("hone runs no Script; use a Generator, or save the data as BinaryRaw");
    // Kernel Tuner and KTT both pass a scalar's FillValue as it is.
    if (type == kRandom && tensor.by_value && value) type = kConstant;

    Fill fill;
    std::string source;
    if (type == kGenerator) {
      std::vector<python::Variable> variables = {{"i", {}}};
      std::ranges::copy_if(names_.variables, std::back_inserter(variables),
                           [](const python::Variable& variable) { return variable.values.size() == 1; });
      fill = {.kind = Fill::Kind::kGenerator,
              .generator = field.Get("DataSource").ToFormula({variables, names_.constants})};
      source = fill.generator.text();
      std::erase(source, ' ');
    } else if (type == kBinaryRaw) {
      source = field.Get("DataSource").Text();
      fill = {.kind = Fill::Kind::kFile, .path = folder_ / source};
    } else if (type == kBinaryHdf) {
      source = field.Get("DataSource").Text();
      const size_t colon = source.rfind(':');
      fill = {.kind = Fill::Kind::kFile,
              .path = folder_ / source.substr(0, colon),
              .dataset = colon != std::string::npos ? source.substr(colon + 1) : tensor.name};
    } else if (type == kRandom) {
      fill = RandomFill(value, tensor);
    } else if (value || tensor.IsGiven()) {
      fill.value = Fitting(field.Get("FillValue"), tensor.type, 0);
    }
    if (const std::optional<Field> seed = field.Find("RandomSeed"))
      fill.seed = seed->Whole({}, INT64_MIN, INT64_MAX);
    problem_.identity += fmt::format("{} {} {} {}\n", static_cast<int>(fill.kind), ToFloat(fill.value),
                                     source, fill.seed.value_or(-1));
    return fill;
  }

  Fill RandomFill(const std::optional<Field>& bound, const Tensor& tensor) const {
    if (IsFloat(tensor.type)) {
      if (problem_.for_kernel_tuner) return {.kind = Fill::Kind::kNormal};
      const python::Value value = bound ? Fitting(*bound, tensor.type, 0) : 1.0;
      return {Fill::Kind::kUniform, IsTrue(value) ? value : 1.0};
    }
    const int64_t count =
        bound ? Truncate(Fitting(*bound, tensor.type, 1)) : std::min(kDefaultIntegerBound, tensor.Elements());
    return {Fill::Kind::kUniform, tensor.type == kBool ? 2 : std::max<int64_t>(count, 2)};
  }

  // A number that is at most `beyond` past the type's range.
  python::Value Fitting(const Field& field, ScalarType type, double beyond) const {
    python::Value value = field.Constant(names_);
    const double number = field.Placed([&] { return ToFloat(value); });
    const double highest =
        Bytes(type) == 8 && !IsFloat(type) ? 0x1p63 * (type == kU64 ? 2 : 1) : Traits(type).highest;
    if (!(number >= Traits(type).lowest && number <= highest + beyond) ||
        (!IsFloat(type) && number != std::floor(number)))
      field.Refuse(fmt::format("{} does not fit in {}", Repr(value), Traits(type).numpy_name));
    return value;
  }

  const python::Names& names_;
  std::filesystem::path folder_;
  Problem& problem_;
};

}  // namespace

void ReadArguments(const Field& kernel, const python::Names& names, const std::string& folder,
                   Problem& problem, std::string& shared_bytes) {
  ArgumentReader reader(names, folder, problem);
  const std::vector<Field> listed = kernel.Items("Arguments");
  if (Count(listed) > kMaxTensors) Fail("a kernel has at most {} arguments", kMaxTensors);
  std::vector<size_t> compared;
  for (const Field& field : listed) {
    if (reader.ReadArgument(field, shared_bytes)) compared.push_back(problem.arguments.size() - 1);
  }
  if (const std::optional<Field> early = kernel.Find("ReferenceData"))
    early->Refuse("this is an early form of KTT's; give ReferenceArguments, each with its TargetName");
  const std::vector<Field> references = kernel.Items("ReferenceArguments");
  for (const Field& field : references) reader.ReadReference(field);
  // A file that marks some outputs leaves the others to be scratch memory.
  const bool marks = !compared.empty() || !references.empty();
  for (size_t i = 0; i < problem.arguments.size(); ++i) {
    ProblemArgument& argument = problem.arguments[i];
    if (!argument.expectation && (marks ? std::ranges::count(compared, i) > 0 : argument.tensor.IsResult()))
      argument.expectation.emplace();
  }
}

}  // namespace hone

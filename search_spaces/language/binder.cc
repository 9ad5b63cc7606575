#include "search_spaces/language/binder.h"

#include <algorithm>
#include <cmath>

#include "search_spaces/arithmetic.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/language/scope.h"
#include "search_spaces/language/statement_binder.h"
#include "search_spaces/language/wide_integers.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Kind = syntax::Expression::Kind;

constexpr std::string_view kTypeNames = "f32, f64, f16, bf16, i8, u8 or i32";

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

void CollectNames(const syntax::Expression& expression, std::vector<std::string>& names) {
  if (expression.kind == Kind::kName && !Contains(names, expression.text)) names.push_back(expression.text);
  for (const syntax::Expression& operand : expression.operands) CollectNames(operand, names);
}

// The parameters, then the sizes.
std::vector<std::string> SettingNames(const syntax::Kernel& kernel) {
  std::vector<std::string> names;
  for (const syntax::Parameter& parameter : kernel.parameters) names.push_back(parameter.name);
  for (const auto* declarations : {&kernel.inputs, &kernel.outputs}) {
    for (const syntax::Declaration& declaration : *declarations) {
      for (const syntax::Expression& dimension : declaration.type.operands) CollectNames(dimension, names);
    }
  }
  return names;
}

std::optional<Meaning> ParseParameter(const std::string& text) {
  if (text == "true" || text == "false") return int64_t{text == "true"};
  if (const std::optional<ScalarType> type = ParseScalarType(text)) return *type;
  if (const std::optional<int64_t> whole = ParseInteger(text)) return *whole;
  if (const std::optional<double> fraction = ParseNumber(text)) return *fraction;
  return std::nullopt;
}

class Binder {
 public:
  Binder(const Source& source, const syntax::Kernel& kernel) : kernel_(kernel), scope_(source) {}

  Program Bind(const Settings& settings) {
    DeclareSettings(settings);
    for (const syntax::Declaration& input : kernel_.inputs)
      Declare(input, input.constant ? Role::kConstant : Role::kInput);
    for (const syntax::Declaration& output : kernel_.outputs) {
      if (output.constant) scope_.FailAt(output.offset, "only an input can be const");
      Declare(output, Role::kOutput);
    }
    if (kernel_.outputs.empty()) scope_.FailAt(kernel_.offset, "a kernel needs at least one output");
    RequireFractionsToFit(settings);
    for (const syntax::Statement& statement : kernel_.statements) Define(statement);
    for (const syntax::Declaration& output : kernel_.outputs) {
      if (!scope_.Find<TensorName>(output.name)->defined) {
        scope_.FailAt(output.offset, fmt::format("output '{}' is never defined", output.name));
      }
    }
    return std::move(program_);
  }

 private:
  void DeclareSettings(const Settings& settings) {
    const std::vector<std::string> names = SettingNames(kernel_);
    for (const auto& [name, value] : settings) {
      if (!Contains(names, name)) {
        Fail("{} has no size or parameter '{}' (it has {}){}", kernel_.name, name,
             names.empty() ? "none" : Join(names), Suggest(name, names));
      }
    }
    if (const std::vector<std::string> missing = MissingSettings(kernel_, settings); !missing.empty())
      Fail("{} needs a value for {}, as in {}=64", kernel_.name, Join(missing), missing[0]);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto given = settings.find(names[i]);
      if (i < kernel_.parameters.size()) {
        DeclareParameter(kernel_.parameters[i],
                         given == settings.end() ? kernel_.parameters[i].default_value : given->second);
      } else {
        DeclareSize(names[i], given->second);
      }
    }
  }

  void DeclareParameter(const syntax::Parameter& parameter, const std::string& text) {
    const std::optional<Meaning> by_default = ParseParameter(parameter.default_value);
    if (!by_default && !parameter.default_value.empty()) {
      scope_.FailAt(parameter.offset, fmt::format("'{}' is neither a number nor a type ({})",
                                                  parameter.default_value, kTypeNames));
    }
    const std::optional<Meaning> value = ParseParameter(text);
    const bool wants_type = by_default && std::holds_alternative<ScalarType>(*by_default);
    if (!value || (by_default && std::holds_alternative<ScalarType>(*value) != wants_type)) {
      Fail("{}={}: {} must be {}", parameter.name, text, parameter.name,
           wants_type ? kTypeNames : "a number");
    }
    // `scale=2` for a parameter written `scale = 0.5` stays fractional.
    const auto* whole = std::get_if<int64_t>(&*value);
    const bool widen = whole != nullptr && by_default && std::holds_alternative<double>(*by_default);
    scope_.Declare(parameter.name, parameter.offset, widen ? Meaning(static_cast<double>(*whole)) : *value);
  }

  // Rounding aside, a value that the user has set is not changed to fit.
  void RequireFractionsToFit(const Settings& settings) {
    for (const auto& [name, text] : settings) {
      const double* fraction = scope_.Find<double>(name);
      if (fraction == nullptr || *fraction == 0) continue;
      const double rounded = RoundTo(widest_float_, *fraction);
      if (rounded == 0 || std::isinf(rounded))
        Fail("{}={} does not fit in {}, where it would be {}", name, text, Name(widest_float_), rounded);
    }
  }

  void DeclareSize(const std::string& name, const std::string& text) {
    const std::optional<int64_t> size = ParseInteger(text);
    if (!size || *size < 0 || *size > kMaxSize)
      Fail("{}={}: a size is a whole number from 0 to {}", name, text, kMaxSize);
    scope_.Declare(name, kernel_.offset, *size);
  }

  void Declare(const syntax::Declaration& declaration, Role role) {
    const syntax::Expression& written = declaration.type;
    const std::optional<ScalarType> type = scope_.Type(written.text);
    if (!type || (written.kind != Kind::kName && written.kind != Kind::kAccess)) {
      scope_.FailAt(written.offset,
                    fmt::format("expected a type parameter, or {}, with any shape in [ ]", kTypeNames));
    }
    Tensor tensor{.name = declaration.name, .role = role, .type = *type};
    for (const syntax::Expression& dimension : written.operands)
      tensor.shape.push_back(scope_.Extent(dimension));
    widest_float_ = std::max(widest_float_, *type);
    Add(std::move(tensor), declaration.offset);
  }

  void Add(Tensor tensor, size_t offset) {
    if (Count(program_.tensors) >= kMaxTensors) {
      scope_.FailAt(offset, fmt::format("a kernel has at most {} tensors", kMaxTensors));
    }
    if (Count(tensor.shape) > kMaxRank) {
      scope_.FailAt(offset, fmt::format("'{}' has rank {}; the limit is {}", tensor.name, tensor.shape.size(),
                                        kMaxRank));
    }
    double bytes = Bytes(tensor.type);
    for (const int64_t extent : tensor.shape) bytes *= static_cast<double>(std::max<int64_t>(extent, 1));
    if (bytes > static_cast<double>(kMaxTensorBytes)) {
      scope_.FailAt(offset, fmt::format("'{}' would be {}, over the limit of 1 TiB a tensor", tensor.name,
                                        tensor.TypeText()));
    }
    scope_.Declare(tensor.name, offset, TensorName{Count(program_.tensors), tensor.role != Role::kOutput});
    program_.tensors.push_back(std::move(tensor));
  }

  void Define(const syntax::Statement& statement) {
    TensorName* output = scope_.Find<TensorName>(statement.name);
    const Tensor* declared = output != nullptr ? &program_.tensors[output->tensor] : nullptr;
    if (output != nullptr && output->defined) {
      scope_.FailAt(statement.offset,
                    fmt::format("'{}' is {}; a statement defines an output or a new name, once",
                                statement.name, declared->IsGiven() ? "an input" : "already defined"));
    }
    if (declared != nullptr && declared->shape.size() != statement.indices.size()) {
      scope_.FailAt(statement.offset,
                    fmt::format("'{}' is {}, so it takes {} index(es), not {}", statement.name,
                                declared->TypeText(), declared->shape.size(), statement.indices.size()));
    }
    const Definition written = BindStatement(statement, declared != nullptr ? &declared->shape : nullptr,
                                             program_.tensors, widest_float_, scope_, integers_.ranges());
    Definition definition = written;
    try {
      definition.value = declared != nullptr ? integers_.ForOutput(written, declared->type)
                                             : integers_.ForTemporary(written);
    } catch (const Error& error) {
      scope_.FailAt(statement.offset, error.what());
    }
    if (output != nullptr) {
      output->defined = true;
      definition.tensor = output->tensor;
    } else {
      Tensor temporary{.name = statement.name, .role = Role::kTemporary, .type = definition.value->type};
      for (size_t i = 0; i < statement.indices.size(); ++i)
        temporary.shape.push_back(definition.axes[i].extent);
      definition.tensor = Count(program_.tensors);
      Add(std::move(temporary), statement.offset);
      integers_.Remember(definition.tensor, written);
    }
    program_.definitions.push_back(std::move(definition));
  }

  const syntax::Kernel& kernel_;
  Scope scope_;
  Program program_;
  WideIntegers integers_{program_};
  ScalarType widest_float_ = ScalarType::kF32;
};

}  // namespace

std::vector<std::string> MissingSettings(const syntax::Kernel& kernel, const Settings& settings) {
  std::vector<std::string> names = SettingNames(kernel);
  std::erase_if(names, [&](const std::string& name) {
    const auto parameter = std::ranges::find(kernel.parameters, name, &syntax::Parameter::name);
    return settings.contains(name) ||
           (parameter != kernel.parameters.end() && !parameter->default_value.empty());
  });
  return names;
}

std::vector<std::pair<std::string, std::string>> InferSettings(const syntax::Kernel& kernel,
                                                               std::span<const Sighting> constants,
                                                               std::span<const Sighting> arguments) {
  const bool sees_inputs = !arguments.empty();
  std::vector<std::pair<std::string, std::string>> settings;
  Settings types;
  for (const auto* declarations : {&kernel.inputs, &kernel.outputs}) {
    for (const auto& [name, offset, constant, written] : *declarations) {
      std::span<const Sighting>& left = constant ? constants : arguments;
      if (left.empty() && (constant || (sees_inputs && declarations == &kernel.inputs)))
        Fail("{} needs its input '{}'", kernel.name, name);
      if (left.empty()) continue;
      const Sighting& seen = std::exchange(left, left.subspan(1))[0];
      if (seen.shape.size() != written.operands.size())
        Fail("'{}' has {} axes, but must have {}", name, seen.shape.size(), written.operands.size());
      for (size_t i = 0; i < seen.shape.size(); ++i) {
        if (written.operands[i].kind == Kind::kName)
          settings.emplace_back(written.operands[i].text, std::to_string(seen.shape[i]));
      }
      if (ParseScalarType(seen.type)) types.emplace(written.text, seen.type);
    }
  }
  for (const syntax::Parameter& parameter : kernel.parameters) {
    if (types.contains(parameter.name) && types[parameter.name] != parameter.default_value)
      settings.emplace_back(parameter.name, types[parameter.name]);
  }
  return settings;
}

Program Bind(const Source& source, const syntax::Kernel& kernel, const Settings& settings) {
  return Binder(source, kernel).Bind(settings);
}

}  // namespace hone

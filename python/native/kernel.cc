#include "python/native/kernel.h"

#include <fmt/ranges.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "python/native/gil.h"

namespace hone::python {
namespace {

// A call with at most this many arguments allocates nothing.
constexpr size_t kUsualArguments = 8;

template <typename Element>
class SmallList {
 public:
  explicit SmallList(size_t size) : size_(size), large_(size > kUsualArguments ? size : 0) {}
  std::span<Element> span() { return {large_.empty() ? small_.data() : large_.data(), size_}; }

 private:
  size_t size_;
  std::array<Element, kUsualArguments> small_{};
  std::vector<Element> large_;
};

std::vector<Parameter> ParametersOf(const nlohmann::json& tensors) {
  std::vector<Parameter> parameters;
  for (const nlohmann::json& tensor : tensors) {
    parameters.push_back({tensor["name"], &TypeNamed(tensor["type"].get<std::string>()), tensor["shape"],
                          tensor["bytes"], tensor["role"] != "output", tensor["role"] != "input",
                          tensor["scalar"]});
  }
  return parameters;
}

int64_t Bytes(const Array& array) {
  int64_t bytes = array.type != nullptr ? array.type->bytes : 0;
  for (const int64_t size : array.shape) bytes *= size;
  return bytes;
}

bool HasForm(const Array& array, const Parameter& parameter) {
  if (array.is_number) return parameter.shape.empty();
  return array.type == parameter.type && std::ranges::equal(array.shape, parameter.shape);
}

template <typename... Values>
[[noreturn]] void Refuse(nb::exception_type kind, const Parameter& parameter,
                         fmt::format_string<Values...> format, Values&&... values) {
  throw nb::builtin_exception(
      kind,
      fmt::format("'{}' {}", parameter.name, fmt::format(format, std::forward<Values>(values)...)).c_str());
}

// A problem file gives only the length of a buffer, so with `any_shape` that is all that must agree.
void CheckArray(const Array& array, const Parameter& parameter, bool on_cuda, bool any_shape) {
  using enum nb::exception_type;
  if (array.type != parameter.type)
    Refuse(type_error, parameter, "must be {}, but is {}", parameter.type->name,
           array.type != nullptr ? array.type->name : "not of a type or value that fits");
  if (!std::ranges::equal(array.shape, parameter.shape) && !(any_shape && Bytes(array) == parameter.bytes))
    Refuse(value_error, parameter, "must have shape {}, but has {}", parameter.shape, array.shape);
  if (!array.dense)
    Refuse(value_error, parameter, "has strides that are not dense and row-major; pass a contiguous copy");
  if ((reinterpret_cast<uintptr_t>(array.data) & (array.type->bytes - 1U)) != 0)
    Refuse(value_error, parameter, "is not aligned to its elements");
  if (parameter.written && !array.writable) Refuse(value_error, parameter, "is an output, but is read-only");
  if (array.on_cuda != (on_cuda && !parameter.scalar) && !(on_cuda && parameter.written && parameter.scalar))
    Refuse(value_error, parameter, "must be on {}", array.on_cuda ? "the CPU" : "the CUDA device");
}

std::vector<hone_tensor> TensorsOf(std::span<const Array> arrays) {
  std::vector<hone_tensor> tensors;
  for (const Array& array : arrays)
    tensors.push_back({array.type != nullptr && !array.is_number ? array.type->name : nullptr,
                       static_cast<int>(array.shape.size()), array.shape.data()});
  return tensors;
}

}  // namespace

std::string Lookup(hone_library* library, const std::string& workload, const std::string& target) {
  const char* json = nullptr;
  Failure::Check(WithoutGil([&] { return hone_lookup(library, workload.c_str(), target.c_str(), &json); }));
  return json;
}

std::string Infer(hone_library* library, const std::string& workload, std::span<const Array> constants,
                  std::span<const Array> arguments) {
  const char* completed = nullptr;
  Failure::Check(hone_infer_with(library, workload.c_str(), TensorsOf(constants).data(), constants.size(),
                                 TensorsOf(arguments).data(), arguments.size(), &completed));
  return completed != nullptr ? completed : "";
}

std::vector<Array> ViewAll(const nb::tuple& objects, const char* what) {
  std::vector<Array> arrays(objects.size());
  for (size_t i = 0; i < arrays.size(); ++i) View(objects[i], nullptr, what, arrays[i]);
  return arrays;
}

Kernel::Kernel(SharedLibrary library, std::string workload, std::string target, const nb::tuple& constants)
    : library_(std::move(library)),
      workload_(std::move(workload)),
      target_(std::move(target)),
      on_cuda_(target_.starts_with("cuda")),
      constants_(ViewAll(constants, "a constant")) {
  Failure::Check(hone_keep_source(library_.get(), workload_.c_str()));
  // A number's type is known only with the sizes.
  for (size_t i = 0; i < constants_.size(); ++i) {
    if (constants_[i].is_number) constants_[i].owner = constants[i];
  }
  if (const std::string whole = Infer(library_.get(), workload_, constants_, {}); !whole.empty()) {
    Compile(whole, {}, {});
    fixed_ = true;
    constants_.clear();
    return;
  }
  for (Array& array : constants_) {
    Constant& copy = copies_.emplace_back(Constant{{array.shape.begin(), array.shape.end()}});
    array.shape = copy.shape;
    if (!array.dense || array.on_cuda || array.is_number) continue;
    copy.memory.resize(Bytes(array) / sizeof(uint64_t) + 1);
    array.data = static_cast<char*>(std::memcpy(copy.memory.data(), array.data, Bytes(array)));
    array.owner.reset();
  }
}

const Kernel::Form& Kernel::Compile(const std::string& workload, std::span<PyObject* const> objects,
                                    std::span<Array> arrays) {
  const nlohmann::json description = nlohmann::json::parse(Lookup(library_.get(), workload, target_));
  Form form{workload, ParametersOf(description["arguments"])};
  form.any_shape = description.contains("source_hash");
  // What a user's own kernel leaves unwritten is unknown, so its outputs are the caller's to make.
  form.inputs =
      form.any_shape ? form.parameters.size() : std::ranges::count(form.parameters, true, &Parameter::read);
  if (!objects.empty()) Check(form, objects, arrays);

  const std::vector<Parameter> expected = ParametersOf(description["constants"]);
  if (expected.size() != constants_.size())
    throw nb::type_error(
        fmt::format("{} takes {} constants, not {}", workload, expected.size(), constants_.size()).c_str());
  std::vector<Array> constants = constants_;
  std::vector<const void*> pointers;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (constants[i].is_number) StoreNumber(constants[i].owner, *expected[i].type, constants[i]);
    CheckArray(constants[i], expected[i], /*on_cuda=*/false, form.any_shape);
    pointers.push_back(constants[i].data);
  }
  hone_kernel* kernel = nullptr;
  Failure::Check(WithoutGil([&] {
    return hone_compile(library_.get(), workload.c_str(), target_.c_str(), pointers.data(), &kernel);
  }));
  form.kernel = CompiledKernel(kernel);
  return forms_.emplace_back(std::move(form));
}

void Kernel::Check(const Form& form, std::span<PyObject* const> objects, std::span<Array> arrays) const {
  const std::vector<Parameter>& parameters = form.parameters;
  if (arrays.size() != parameters.size() && arrays.size() != form.inputs) {
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters) names.push_back(parameter.name);
    throw nb::type_error(fmt::format("{} takes {}{}, not {} arguments", form.workload, fmt::join(names, ", "),
                                     form.inputs < names.size() ? " (or only the inputs)" : "", arrays.size())
                             .c_str());
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].is_number) StoreNumber(objects[i], *parameters[i].type, arrays[i]);
    CheckArray(arrays[i], parameters[i], on_cuda_, form.any_shape);
    for (size_t other = 0; other < i; ++other) {
      const auto precedes = [&](size_t a, size_t b) {
        return arrays[a].data + parameters[a].bytes <= arrays[b].data || parameters[a].bytes == 0;
      };
      if ((parameters[i].written || parameters[other].written) && !precedes(i, other) && !precedes(other, i))
        Refuse(nb::exception_type::value_error, parameters[i], "overlaps '{}'", parameters[other].name);
    }
  }
}

const Kernel::Form& Kernel::FormFor(std::span<PyObject* const> objects, std::span<Array> arrays) {
  for (const Form& form : forms_) {
    if (fixed_ || (arrays.size() <= form.parameters.size() &&
                   std::equal(arrays.begin(), arrays.end(), form.parameters.begin(), HasForm))) {
      Check(form, objects, arrays);
      return form;
    }
  }
  const std::string whole = Infer(library_.get(), workload_, constants_, arrays);
  return Compile(whole.empty() ? workload_ : whole, objects, arrays);
}

nb::object Kernel::Call(std::span<PyObject* const> objects) {
  void* stream = nullptr;
  for (size_t i = 0; on_cuda_ && stream == nullptr && i < objects.size(); ++i)
    stream = CurrentStream(objects[i]);
  SmallList<Array> array_list(objects.size());
  const std::span<Array> arrays = array_list.span();
  nb::handle like;
  for (size_t i = 0; i < objects.size(); ++i) {
    View(objects[i], stream, "an argument", arrays[i]);
    if (!like.is_valid() && !arrays[i].is_number) like = objects[i];
  }
  const Form& form = FormFor(objects, arrays);

  SmallList<void*> pointer_list(form.parameters.size());
  const std::span<void*> pointers = pointer_list.span();
  std::vector<nb::object> made(pointers.size() - arrays.size());
  for (size_t i = 0; i < pointers.size(); ++i) {
    if (i < arrays.size()) {
      pointers[i] = arrays[i].data;
    } else {
      std::tie(made[i - arrays.size()], pointers[i]) = Allocate(form.parameters[i], like, on_cuda_);
    }
  }
  Failure::Check(WithoutGil([&] { return hone_run(form.kernel.get(), pointers.data(), stream); }));

  if (made.size() < 2) return made.empty() ? nb::none() : Publish(std::move(made[0]), like);
  nb::list outputs;
  for (nb::object& output : made) outputs.append(Publish(std::move(output), like));
  return nb::tuple(outputs);
}

std::vector<std::string> Kernel::Descriptions() const {
  std::vector<std::string> descriptions;
  for (const Form& form : forms_) descriptions.emplace_back(form.kernel.Describe());
  return descriptions;
}

}  // namespace hone::python

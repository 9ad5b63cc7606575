#include "codegen/source/front_ends.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "codegen/source/entry.h"
#include "search_spaces/optional_module.h"

namespace hone {
namespace {

plugin::Translate* FrontEndOf(Language language) {
  return reinterpret_cast<plugin::Translate*>(
      language == Language::kMlir
          ? LoadOptionalModule("mlir", plugin::kTranslateName, "This source",
                               "Debian's libmlir-22-dev, or conda-forge's mlir=22")
          : LoadOptionalModule("clang", plugin::kTranslateName, "This source",
                               "Debian's clang-22 and libclang-22-dev, or conda-forge's clangdev=22"));
}

Tensor TensorOf(std::string name, const plugin::Operand& operand) {
  const std::optional<ScalarType> type = TypeOfMlir(operand.element);
  if (!type || std::ranges::any_of(operand.shape, [](int64_t size) { return size < 0; }))
    Fail(
        "{} is neither a number nor a dense memref of a static shape, so only a problem file can describe it",
        name);
  return {std::move(name), operand.is_memref ? Role::kUpdated : Role::kInput, *type,
          operand.is_memref && operand.shape.empty() ? std::vector<int64_t>{1} : operand.shape};
}

}  // namespace

void RequireFrontEnd(Language language) {
  if (language != Language::kLlvm) FrontEndOf(language);
}

plugin::Reply RunFrontEnd(Language language, const plugin::Request& request) {
  constexpr size_t kLongestMessage = 1500;
  plugin::Reply reply;
  FrontEndOf(language)(request, reply);
  if (!reply.error.empty())
    throw Error(llvm::StringRef(reply.error).take_front(kLongestMessage).rtrim().str());
  return reply;
}

Problem ProblemOfMlir(const Source& file, const std::string& function, bool via_spirv, bool& launches) {
  Problem problem{.language = Language::kMlir, .files = {file}, .via_spirv = via_spirv};
  const plugin::Reply reply = RunFrontEnd(
      Language::kMlir, {.files = {{file.name, file.text}}, .function = function, .via_spirv = via_spirv});
  problem.kernel = reply.function;
  launches = reply.kernels > 0;
  for (const plugin::Operand& parameter : reply.parameters)
    problem.arguments.push_back({TensorOf(fmt::format("arg{}", problem.arguments.size()), parameter)});
  if (reply.results.size() > 1 || (!reply.results.empty() && reply.results[0].is_memref))
    Fail("{} may return one number, or nothing; pass it a memref to fill", reply.function);
  for (const plugin::Operand& result : reply.results) {
    problem.arguments.push_back({TensorOf("result", result), /*passed=*/false});
    problem.arguments.back().tensor.role = Role::kUpdated;
  }
  return problem;
}

}  // namespace hone

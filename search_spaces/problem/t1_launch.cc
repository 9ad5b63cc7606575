// The grid of a T1 file.
#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "search_spaces/arithmetic.h"
#include "search_spaces/problem/t1.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using python::Formula;

constexpr std::string_view kAxes = "XYZ";
// Kernel Tuner's block, along an axis that has no block_size_ parameter.
constexpr std::array<int64_t, 3> kKernelTunerThreads = {256, 1, 1};

// Formulas' texts. There are as many blocks as it takes for the divisors' product to cover the size.
struct GridAxis {
  std::string threads;
  std::string size = "1";
  std::vector<std::string> divisors;
};

std::optional<Field> Along(const Field& kernel, std::string_view key, int axis) {
  const std::optional<Field> sizes = kernel.Find(key);
  return sizes ? sizes->Find(kAxes.substr(axis, 1)) : std::nullopt;
}

std::optional<std::string> BlockSizeParameter(const python::Names& names, int axis) {
  const std::string name = fmt::format("block_size_{}", llvm::toLower(kAxes[axis]));
  return std::ranges::count(names.variables, name, &python::Variable::name) > 0 ? std::optional(name)
                                                                                : std::nullopt;
}

// KTT's grid is GlobalSize, in blocks or in threads.
GridAxis KttAxis(const Field& kernel, const python::Names& names, int axis) {
  GridAxis result{BlockSizeParameter(names, axis).value_or("1")};
  if (const auto local = Along(kernel, "LocalSize", axis)) result.threads = local->ToFormula(names).text();
  if (const auto global = Along(kernel, "GlobalSize", axis)) result.size = global->ToFormula(names).text();
  const std::optional<Field> unit = kernel.Find("GlobalSizeType");
  if (unit && unit->Keyword({"OpenCL", "CUDA", "Vulkan"}) == 0) result.divisors = {result.threads};
  return result;
}

// Kernel Tuner reads no LocalSize, so one that it would contradict is most likely a mistake.
void RequireUsualBlock(const Field& local, const python::Names& names, int axis) {
  const Formula threads = local.ToFormula(names);
  if (threads.uses().empty() && Truncate(local.Constant(names)) == kKernelTunerThreads[axis]) return;
  local.Refuse(
      fmt::format("with ProblemSize the launch is Kernel Tuner's, which has {} threads here; add a parameter "
                  "block_size_{}, or give GlobalSize in place of ProblemSize",
                  kKernelTunerThreads[axis], llvm::toLower(kAxes[axis])));
}

// Kernel Tuner's grid is ProblemSize over the divisors.
GridAxis KernelTunerAxis(const Field& kernel, const python::Names& names, int axis, bool on_gpu) {
  const std::optional<std::string> parameter = BlockSizeParameter(names, axis);
  if (const auto local = Along(kernel, "LocalSize", axis); on_gpu && local && !parameter)
    RequireUsualBlock(*local, names, axis);
  GridAxis result{parameter.value_or(std::to_string(kKernelTunerThreads[axis]))};
  const std::vector<Field> sizes = kernel.Items("ProblemSize");
  if (axis >= Count(sizes)) return result;
  result.size = sizes[axis].ToFormula(names).text();
  for (const Field& divisor : kernel.Items(fmt::format("GridDiv{}", kAxes[axis])))
    result.divisors.push_back(divisor.ToFormula(names).text());
  if (result.divisors.empty()) result.divisors = {parameter.value_or("1")};
  return result;
}

// `function` is applied to the size and to each divisor.
std::string BlocksText(const GridAxis& axis, std::string_view function) {
  if (axis.divisors.empty()) return axis.size;
  return fmt::format("-(-{0}({1}) // ({0}({2})))", function, axis.size,
                     Join(axis.divisors, fmt::format(") * {}(", function)));
}

}  // namespace

std::vector<std::string> ReadLaunch(const Field& kernel, const python::Names& names,
                                    const std::string& shared_bytes, Problem& problem) {
  const bool has_problem_size = !kernel.Items("ProblemSize").empty();
  const bool on_gpu = problem.language == Language::kCuda || problem.language == Language::kLlvm;
  LaunchFormulas& launch =
      problem.launch.emplace(LaunchFormulas{.shared_bytes = Formula(shared_bytes, names)});
  std::vector<std::string> texts;
  for (int i = 0; i < Count(kAxes); ++i) {
    const GridAxis axis =
        has_problem_size ? KernelTunerAxis(kernel, names, i, on_gpu) : KttAxis(kernel, names, i);
    launch.threads[i] = Formula(axis.threads, names);
    // Both tools drop any fraction before they divide.
    launch.blocks[i] = Formula(BlocksText(axis, "int"), names);
    texts.push_back(BlocksText(axis, ""));
  }
  for (const Formula& threads : launch.threads) texts.push_back(threads.text());
  texts.push_back(launch.shared_bytes.text());
  return texts;
}

}  // namespace hone

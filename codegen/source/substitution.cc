#include "codegen/source/substitution.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace hone {

Macros MacrosOf(const Problem& problem, const Configuration& configuration) {
  Macros macros;
  for (size_t i = 0; i < configuration.size(); ++i)
    macros[problem.parameters.variables[i].name] = SourceText(configuration[i]);
  if (!problem.for_kernel_tuner || problem.language >= Language::kLlvm) return macros;
  macros["kernel_tuner"] = "1";
  if (!problem.launch) return macros;
  const LaunchShape shape = ShapeOf(*problem.launch, configuration);
  for (size_t axis = 0; axis < shape.blocks.size(); ++axis) {
    macros.try_emplace(fmt::format("grid_size_{}", "xyz"[axis]), std::to_string(shape.blocks[axis]));
    macros.try_emplace(fmt::format("block_size_{}", "xyz"[axis]), std::to_string(shape.threads[axis]));
  }
  return macros;
}

LaunchShape ShapeOf(const LaunchFormulas& launch, const Configuration& configuration) {
  const auto count = [&](const python::Formula& formula) {
    return Truncate(formula.Evaluate(configuration));
  };
  LaunchShape shape{.shared_bytes = count(launch.shared_bytes)};
  std::ranges::transform(launch.blocks, shape.blocks.begin(), count);
  std::ranges::transform(launch.threads, shape.threads.begin(), count);
  return shape;
}

bool IsCompilerKnob(std::string_view name) { return name.starts_with("llvm_") || name.starts_with("mlir_"); }

CompilerOptions OptionsOf(const Problem& problem, const Macros& macros) {
  return Instantiate(problem.options, macros, problem.folder);
}

std::vector<std::string> CpuOptions(const Problem& problem, const Macros& macros) {
  std::vector<std::string> words;
  // As in Kernel Tuner.
  if (problem.files[0].text.find("#include <omp.h>") != std::string::npos) words.emplace_back("-fopenmp");
  llvm::append_range(words, Spell(OptionsOf(problem, macros)));
  std::erase_if(words,
                [](const std::string& word) { return word.starts_with("-m") && word.ends_with("=native"); });
  return words;
}

bool NamesProcessor(const std::vector<std::string>& options) {
  return std::ranges::any_of(options, [](const std::string& option) {
    return option.starts_with("-march=") || option.starts_with("-mcpu=");
  });
}

CompilerOptions CudaOptions(const Problem& problem, const Macros& macros) {
  CompilerOptions options = OptionsOf(problem, macros);
  std::erase_if(options, [](const CompilerOption& option) {
    return option.flag.starts_with("-O") || option.flag.starts_with("-arch");
  });
  return options;
}

}  // namespace hone

#include "runtime/api/kept_sources.h"

#include "search_spaces/problem/t1.h"

namespace hone {

void KeptSources::Keep(std::string_view workload) {
  const std::vector<std::string> words = SplitWords(workload);
  const WorkloadSpec spec = LoadSpec(words);
  std::optional<Workload> problem;
  if (IsProblemFile(spec.source.name)) problem = BindWorkload(spec);
  const std::scoped_lock lock(mutex_);
  kernels_[words[0]] = spec;
  if (problem) problems_[spec.text] = std::move(*problem);
}

WorkloadSpec KeptSources::SpecOf(std::string_view workload) const {
  const std::vector<std::string> words = SplitWords(workload);
  {
    const std::scoped_lock lock(mutex_);
    if (!words.empty() && kernels_.contains(words[0])) return WithWords(kernels_.at(words[0]), words);
  }
  return LoadSpec(words);
}

Workload KeptSources::Parse(std::string_view workload) const {
  WorkloadSpec spec = SpecOf(workload);
  {
    const std::scoped_lock lock(mutex_);
    if (problems_.contains(spec.text)) return problems_.at(spec.text);
  }
  return BindWorkload(std::move(spec));
}

}  // namespace hone

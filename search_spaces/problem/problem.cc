#include "search_spaces/problem/problem.h"

#include <algorithm>

namespace hone {

bool Problem::Mentions(std::string_view word) const {
  return std::ranges::any_of(files,
                             [&](const Source& file) { return file.text.find(word) != std::string::npos; });
}

bool HasCxxExtension(const std::filesystem::path& file) {
  return file.extension() == ".cpp" || file.extension() == ".cc" || file.extension() == ".cxx";
}

Program ProgramOf(const Problem& problem) {
  Program program;
  for (const ProblemArgument& argument : problem.arguments) program.tensors.push_back(argument.tensor);
  return program;
}

}  // namespace hone

#pragma once

#include <compare>
#include <string>
#include <vector>

namespace hone::jit {

// What code is generated for, in LLVM's words.
struct Machine {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features;  // sorted
  std::vector<std::string> absent;    // switched off even if `cpu` implies them

  auto operator<=>(const Machine&) const = default;
};

// This processor, with the features it reports: a virtual machine may hide some that its name implies.
Machine HostMachine();

}  // namespace hone::jit

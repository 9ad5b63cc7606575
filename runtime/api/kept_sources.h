#pragma once

#include <map>
#include <mutex>

#include "search_spaces/workload.h"

namespace hone {

// Reads workloads' text, and takes a kernel that was kept from memory, not from its files. Thread-safe. The
// functions throw Error.
class KeptSources {
 public:
  // A .hone file is kept for any settings. A problem file is kept for these, which decide what it includes.
  void Keep(std::string_view workload);

  WorkloadSpec SpecOf(std::string_view workload) const;
  Workload Parse(std::string_view workload) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, WorkloadSpec> kernels_;  // by the word that names them
  std::map<std::string, Workload> problems_;     // by their whole text
};

}  // namespace hone

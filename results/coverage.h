// Which of a suite's workloads have a champion, on each hardware that a database knows.
#pragma once

#include <span>

#include "results/records.h"

namespace hone {

struct Coverage {
  const Entry* example = nullptr;     // any entry of this hardware and timing
  std::vector<const Entry*> entries;  // for each workload; null where there is no champion
};

// `workloads` are ids. The result points into `entries`.
std::vector<Coverage> CoverageOf(std::span<const Entry> entries, std::span<const std::string> workloads);

// Such as "AMD EPYC (znver4)".
std::string HardwareName(const std::string& identity);

}  // namespace hone

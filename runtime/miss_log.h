// A suite of the workloads that production had no exact match for, weighted by how often they ran.
#pragma once

#include <atomic>
#include <string>

#include "search_spaces/workload.h"

namespace hone {

// Creates the file if it is missing, and returns its absolute path. Throws Error if it cannot be written.
std::string OpenMissLog(const std::string& path);

// Adds 1 to the workload's weight at once, and its runs when it is destroyed. A log that cannot be written is
// never a reason to fail.
class Miss {
 public:
  Miss(std::string log, const WorkloadSpec& workload);
  Miss(const Miss&) = delete;
  Miss& operator=(const Miss&) = delete;
  ~Miss() { Add(runs_); }

  void CountRun() { runs_.fetch_add(1, std::memory_order_relaxed); }

 private:
  void Add(int64_t weight) const noexcept;

  std::string log_;
  std::string line_;  // up to the weight's number; empty if no line can name the workload
  std::atomic<int64_t> runs_ = 0;
};

}  // namespace hone

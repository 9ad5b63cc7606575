#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "results/records.h"

namespace hone {

// What is known of one workload's candidates, from this run and earlier ones.
class Ledger {
 public:
  void Add(const Trial& trial);
  // The schedule, and any other with its code, then counts as failed.
  void Ban(const std::string& schedule, const std::string& object_hash = "") {
    Add({{{}, schedule}, {.outcome = Outcome::kRejected, .object_hash = object_hash}});
  }

  // Multiplies every time.
  void Rescale(double factor);

  // Whether the schedule needs no more trials. A timeout or a memory kill may be the machine's fault,
  // so after one of them a schedule is still open. So is one that lacked a library.
  bool Settled(const std::string& schedule) const;
  bool Tried(const std::string& schedule) const { return schedules_.contains(schedule); }
  // Those that failed and are still open.
  std::vector<Candidate> Retries() const;

  // The time of the schedule's code, unless it failed or has not been tried.
  std::optional<double> TimeOf(const std::string& schedule) const;
  // Up to `count` with distinct code, the fastest first.
  std::vector<Trial> Fastest(size_t count) const;
  std::vector<std::string> KnownObjects() const;

 private:
  struct Tally {
    std::string object_hash;
    bool failed = false;
    int accidents = 0;
    std::optional<Candidate> retry;
  };

  std::unordered_map<std::string, Tally> schedules_;
  std::unordered_map<std::string, double> object_times_;  // 0 for code that failed
  std::vector<Trial> leaders_;                            // the fastest few, in order
};

}  // namespace hone

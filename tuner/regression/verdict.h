// What `check` and `compare` conclude. Changes are differences of log times, so a positive one is a slowdown.
#pragma once

#include <string>
#include <vector>

#include "results/benchmark_file.h"
#include "tuner/measure/statistics.h"

namespace hone {

// The chance that a job in which nothing changed fails, whatever the number of its benchmarks.
inline constexpr double kFalseAlarms = 0.01;

// The least change that matters, for each benchmark.
class Thresholds {
 public:
  // Each is PERCENT or GLOB=PERCENT, and the last that matches counts. Throws Error.
  explicit Thresholds(const std::vector<std::string>& rules = {});
  double For(const std::string& benchmark) const;

 private:
  std::vector<std::pair<std::string, double>> rules_;
};

// Whether `name` is `pattern`, or matches it as a shell's glob.
bool MatchesName(const std::string& pattern, const std::string& name);

struct Finding {
  // The gravest first.
  enum Kind : uint8_t {
    kFailed,
    kMissing,
    kRegressed,
    kSuspect,
    kDrifted,
    kNew,
    kImproved,
    kAccepted,
    kUnchanged
  };

  std::string name;
  Kind kind = kUnchanged;
  double before_ns = 0;
  double after_ns = 0;
  Estimate change;  // if both times are known
  std::string note;

  bool Fails() const { return kind <= kRegressed; }
};

std::string_view Name(Finding::Kind kind);

// Kernels that `hone bench` times to see the machine itself.
inline constexpr std::string_view kArithmeticCalibration = "calibration/arithmetic";
inline constexpr std::string_view kMemoryCalibration = "calibration/memory";
bool IsCalibration(const std::string& name);

// How `hone bench` labels a kernel, and what two labels say of a change between them; "" for other programs'
// labels.
std::string KernelLabel(std::string_view match, const std::string& schedule, const std::string& object_hash);
std::string CauseOfChange(const std::string& label_before, const std::string& label_after);

// The verdict on a benchmark that cannot be compared, or kUnchanged. `result` is null if the run lacks it.
Finding Screen(const std::string& name, const BenchmarkResult* result, bool has_baseline);

}  // namespace hone

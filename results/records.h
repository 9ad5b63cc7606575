// What a database holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "search_spaces/space.h"

namespace hone {

enum class Outcome : uint8_t {
  kMeasured,
  kDuplicate,  // its object code is an earlier trial's
  kWrong,
  kRejected,  // it could not be lowered, compiled or linked
  kCrashed,
  kTimedOut,
  kOutOfMemory,
};

enum class Phase : uint8_t { kNone, kCompile, kCheck, kTime };

std::string_view Name(Outcome outcome);
std::string_view Name(Phase phase);
// A name from a newer hone reads as kRejected, or kNone.
Outcome ParseOutcome(std::string_view name);
Phase ParsePhase(std::string_view name);

// What became of one candidate.
struct Measurement {
  Outcome outcome = Outcome::kMeasured;
  Phase phase = Phase::kNone;  // in which it failed
  std::string detail;
  std::string object_hash;
  double time_ns = 0;  // if measured
  int samples = 0;

  bool Failed() const { return outcome > Outcome::kDuplicate; }
};

struct Trial {
  Candidate candidate;
  Measurement measurement;
  std::string job;
};

struct Champion {
  Candidate candidate;
  std::string object_hash;
  double time_ns = 0;
  double default_ns = 0;  // of the default schedule in the same rounds; 0 if that failed
  std::vector<double> samples_ns;
  // The database fills these in.
  std::string compiler;
  double confirmed_at = 0;  // Unix seconds
};

// A current champion, as a listing shows it.
struct Entry {
  std::string workload;
  std::string target;
  std::string hardware;  // HardwareIdentity
  std::string timing;    // TimingIdentity
  int64_t trials = 0;
  Champion champion;
};

struct Job {
  std::string name;
  double spent_seconds = 0;
  bool finished = false;
};

// NaN, zero and infinity are not times.
inline bool IsValidTime(double time_ns) { return time_ns > 0 && time_ns < 1e300; }

}  // namespace hone

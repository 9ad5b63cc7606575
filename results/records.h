// What a database holds.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "search_spaces/program.h"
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

enum class Phase : uint8_t { kNone, kCompile, kCheck, kTime, kLink };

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

// Measured limits of the target, for one workload's arithmetic and footprint. 0 where unknown.
struct Peaks {
  double operations_per_ns = 0;
  double bytes_per_ns = 0;
};

struct Champion {
  Candidate candidate;  // its point has only the departures from the space's preferred values
  std::string object_hash;
  double time_ns = 0;
  double default_ns = 0;  // of the default schedule in the same rounds; 0 if that failed
  std::vector<double> samples_ns;
  Peaks peaks;
  // The database fills these in.
  Work work;  // zeros in a row from format 1
  std::string compiler;
  double confirmed_at = 0;  // Unix seconds
  bool pinned = false;
};

// An entry is what is known of one workload on one hardware, timed one way, under any compiler build.
struct Key {
  std::string workload;  // its id
  std::string hardware;  // the hash of its identity
  std::string timing;

  auto operator<=>(const Key&) const = default;
};

struct Entry {
  Key key;
  std::string workload;  // as text
  std::string settings;
  std::string target;
  std::string hardware;  // HardwareIdentity
  int64_t trials = 0;    // under the champion's compiler build
  Champion champion;     // with a time of 0 if there is none
};

// An owner's word on one schedule of an entry. Marks are only ever added, so they survive any merge.
struct Mark {
  enum Kind : uint8_t { kPin, kUnpin, kBan, kUnban };

  Kind kind = kPin;
  std::string schedule;
  std::string reason;
  double made_at = 0;
};

std::string_view Name(Mark::Kind kind);
Mark::Kind ParseMarkKind(std::string_view name);

// One of `count` parts of a suite, tuned on one hardware.
struct Shard {
  std::string suite;  // a hash of its workloads
  std::string hardware;
  int64_t count = 1;
  int64_t number = 0;
};

struct Job {
  std::string name;
  double spent_seconds = 0;
  bool finished = false;
};

// NaN, zero and infinity are not times.
inline bool IsValidTime(double time_ns) { return time_ns > 0 && time_ns < 1e300; }

}  // namespace hone

// What the search needs from whatever compiles, checks and times candidates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/records.h"
#include "search_spaces/target.h"
#include "search_spaces/workload.h"
#include "tuner/measure/clock.h"

namespace hone {

inline constexpr int kMaxBatch = 256;

struct WorkerFacilities;

struct OpenRequest {
  WorkloadSpec workload;
  std::string target;
  uint64_t seed = 0;
  std::vector<std::string> known_objects;  // hashes of code that needs no timing
  std::string id;                      // the workload's, if it is known: its files may have been edited since
  std::vector<std::string> libraries;  // that a user's own source may call
  WorkerFacilities* worker = nullptr;  // a worker sets it; null in any other process
};

// Schedules to compile, check and time together. Positions in `schedules` name them.
struct Batch {
  std::vector<std::string> schedules;
  // The next batch's. A device that runs apart from the host compiles them while it times this one.
  std::vector<std::string> upcoming;
  int compile_threads = 0;  // 0 for all
  bool measures_peaks = false;

  // A race: the anchor, if there is one, was timed before at `anchor_ns`, and times are put on that scale.
  // With none, the first valid schedule anchors the race.
  int anchor = -1;
  double anchor_ns = 0;
  double best_ns = 0;

  // A final instead: each schedule is checked more deeply, and the fastest meets the holder.
  bool final = false;
  int holder = -1;
  int baseline = -1;
};

struct Profile {
  double compile_seconds = 0;
  double check_seconds = 0;  // the interpreter's too
  double time_seconds = 0;
  // The supervisor's part.
  double search_seconds = 0;
  double store_seconds = 0;
  double wait_seconds = 0;  // for another tuner to finish with the device

  Profile& operator+=(const Profile& other) {
    compile_seconds += other.compile_seconds;
    check_seconds += other.check_seconds;
    time_seconds += other.time_seconds;
    search_seconds += other.search_seconds;
    store_seconds += other.store_seconds;
    wait_seconds += other.wait_seconds;
    return *this;
  }
};

struct BatchResult {
  // Empty for a schedule that time ran out before. Those of a final have no times.
  std::vector<std::optional<Measurement>> measurements;
  Profile profile;
  Peaks peaks;  // if asked for

  // Of a race: the time that the batch's anchor took in it; 0 if there was none.
  double anchor_ns = 0;

  // Of a final.
  int winner = -1;
  std::vector<double> samples_ns;
  double baseline_ns = 0;
  double after_pause_ns = 0;
};

// Methods throw Error if the workload cannot be tuned at all.
class Bench {
 public:
  virtual ~Bench() = default;

  // Makes the workload the current one. False if the deadline came first.
  virtual bool Open(const OpenRequest& request, Deadline deadline) = 0;
  virtual BatchResult Run(const Batch& batch, Deadline deadline) = 0;
  // How long all calls so far have waited for other tuners.
  virtual double WaitedSeconds() const { return 0; }
};

}  // namespace hone

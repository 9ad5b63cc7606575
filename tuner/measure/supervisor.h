#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "tuner/measure/device_lock.h"
#include "tuner/measure/protocol.h"
#include "tuner/measure/worker_process.h"

namespace hone {

struct SupervisorOptions {
  std::vector<std::string> worker_command;
  std::vector<std::string> libraries;  // that users' own source may call
  std::vector<LockedFolder> lock_folders;
  double compile_timeout_seconds = 30;
  double run_timeout_seconds = 0;            // 0: from the workload's size, then from its measured time
  int64_t memory_limit_bytes = 0;            // of the worker; 0: from the workload's size
  std::function<void()> on_waiting = [] {};  // called while another tuner has the device
};

// Runs batches in a worker process. When that dies, hangs or grows too large, it finds the one guilty
// candidate, reports it as a failure, and runs the rest in a new worker.
class Supervisor : public Bench {
 public:
  explicit Supervisor(SupervisorOptions options);

  // With the hardware as the worker sees it. From then on, it takes turns with other tuners on that.
  Target ResolveAndLock(const std::string& target);

  bool Open(const OpenRequest& request, Deadline deadline) override;
  BatchResult Run(const Batch& batch, Deadline deadline) override;
  double WaitedSeconds() const override { return waited_seconds_; }

 private:
  // Why a worker was lost. With no suspects and no detail, its time simply ran out.
  struct Incident {
    Outcome outcome = Outcome::kCrashed;
    std::string detail;
    std::vector<std::pair<int, Phase>> suspects;
  };
  using Answer = std::variant<Reply, Incident>;

  Deadline AfterInterrupt(Deadline deadline, const Batch* batch) const;
  // These two postpone a deadline that pauses for others. `batch` is the one that the call serves, or null.
  Answer Call(const Request& request, const Batch* batch, Deadline& deadline);
  bool EnsureOpen(const Batch* batch, Deadline& deadline);
  std::optional<Incident> Inspect(const Request& request, double since);
  Incident Dismiss(Outcome outcome, std::string detail);

  SupervisorOptions options_;
  FileDescriptor references_;
  std::unique_ptr<WorkerProcess> worker_;
  OpenRequest workload_;
  bool open_ = false;
  Work work_;
  bool opaque_ = false;  // a user's own source, whose work is unknown
  double slowdown_ = 1;  // of the target, beside a slow CPU
  int64_t memory_limit_bytes_ = INT64_MAX;
  double waited_seconds_ = 0;
  double open_seconds_ = 0;     // the longest that opening this workload has taken
  double compile_seconds_ = 0;  // of its latest batch
};

}  // namespace hone

#include "tuner/measure/supervisor.h"

#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "search_spaces/arithmetic.h"
#include "tuner/measure/checker.h"
#include "tuner/measure/interrupt.h"

namespace hone {
namespace {

constexpr int kInspectionIntervalMs = 50;
constexpr double kEmulatorSlowdown = 1000;
constexpr double kOpeningRuns = 4;
constexpr double kCompilerAllowanceBytes = 4.0 * (1 << 30);

// After an interrupt a race is wound up at once, which leaves a final a moment to crown what was found. These
// are seconds since the signal, and let the job end within two.
constexpr double kRaceAbandonedAfter = 0.4;
constexpr double kFinalShortenedAfter = 0.9;
constexpr double kFinalAbandonedAfter = 1.4;
// After SIGTERM a slow kernel's final gets what it needs, within the 30 s that Slurm waits by default.
constexpr double kSlowFinalAbandonedAfter = 25;
// The shortest final checks and times three kernels about ten times each, and computes one more reference. As
// much again is allowed.
constexpr double kShortestFinalRuns = 60;
constexpr double kShortestFinalOpenings = 3;
constexpr double kShortestFinalCompiles = 2;

// The batch with only the schedules at `positions`.
Batch Subset(const Batch& batch, const std::vector<int>& positions) {
  Batch subset = batch;
  subset.schedules.clear();
  for (const int position : positions) subset.schedules.push_back(batch.schedules[position]);
  for (int* role : {&subset.anchor, &subset.holder, &subset.baseline}) {
    const auto kept = std::ranges::find(positions, *role);
    *role = kept == positions.end() ? -1 : static_cast<int>(kept - positions.begin());
  }
  return subset;
}

}  // namespace

Supervisor::Supervisor(SupervisorOptions options)
    : options_(std::move(options)),
      references_(CheckSystem(memfd_create("hone-references", MFD_CLOEXEC), "set up a worker")) {}

Deadline Supervisor::AfterInterrupt(Deadline deadline, const Batch* batch) const {
  double shortened_after = 0;
  double abandoned_after = kRaceAbandonedAfter;
  if (batch != nullptr && batch->final) {
    const double needed = kRaceAbandonedAfter + kShortestFinalRuns * batch->anchor_ns * 1e-9 +
                          kShortestFinalOpenings * open_seconds_ + kShortestFinalCompiles * compile_seconds_;
    shortened_after = kFinalShortenedAfter;
    abandoned_after = std::clamp(Terminated() ? needed : 0, kFinalAbandonedAfter, kSlowFinalAbandonedAfter);
  }
  return {std::min(deadline.soft, InterruptedAt() + shortened_after),
          std::min(deadline.hard, InterruptedAt() + abandoned_after)};
}

Supervisor::Incident Supervisor::Dismiss(Outcome outcome, std::string detail) {
  const WorkerProcess::Death death = worker_->Stop();
  Incident incident{outcome, std::move(detail), {}};
  if (outcome == Outcome::kCrashed) {
    incident.detail = death.description;
    // It is the kernel that sends this one, when memory runs out.
    if (death.signal == SIGKILL) incident.outcome = Outcome::kOutOfMemory;
  }
  for (int slot = 0; slot < Count(worker_->board().slots); ++slot) {
    if (const Phase phase = worker_->board().slots[slot].phase; phase != Phase::kNone)
      incident.suspects.emplace_back(slot, phase);
  }
  worker_.reset();
  open_ = false;
  return incident;
}

std::optional<Supervisor::Incident> Supervisor::Inspect(const Request& request, double since) {
  if (worker_->ResidentBytes() > memory_limit_bytes_) {
    return Dismiss(Outcome::kOutOfMemory,
                   fmt::format("the worker grew past {} MiB", memory_limit_bytes_ >> 20));
  }
  // Opening runs a user's default configuration, several times.
  const double open_limit = kOpeningRuns * options_.compile_timeout_seconds + work_.bytes * 2e-7;
  if (request.open && opaque_ && Now() - since > open_limit)
    return Dismiss(Outcome::kTimedOut, fmt::format("still running after {:.3g} s", open_limit));
  if (!request.batch) return std::nullopt;
  const double anchor_seconds = request.batch->anchor_ns * 1e-9;
  const double unanchored = opaque_ ? options_.compile_timeout_seconds : work_.operations * 2e-8 * slowdown_;
  const double derived = 2 + work_.bytes * 2e-8 + (anchor_seconds > 0 ? 30 * anchor_seconds : unanchored);
  const double run_limit = options_.run_timeout_seconds > 0 ? options_.run_timeout_seconds : derived;
  for (int slot = 0; slot < Count(worker_->board().slots); ++slot) {
    const Phase phase = worker_->board().slots[slot].phase;
    const double limit = phase == Phase::kCompile ? options_.compile_timeout_seconds : run_limit;
    if (phase == Phase::kNone || Now() - worker_->board().slots[slot].since < limit) continue;
    Incident incident = Dismiss(Outcome::kTimedOut, fmt::format("still running after {:.3g} s", limit));
    incident.suspects = {{slot, phase}};
    return incident;
  }
  return std::nullopt;
}

Supervisor::Answer Supervisor::Call(const Request& request, const Batch* batch, Deadline& deadline) {
  const auto limits = [&] { return AfterInterrupt(deadline, batch); };
  std::optional<double> waiting_since;
  const bool uses_device = request.open || request.batch;
  const DeviceLock lock(uses_device ? options_.lock_folders : std::vector<LockedFolder>(), [&] {
    if (!waiting_since) waiting_since = Now();
    if (!Interrupted()) options_.on_waiting();
    return Now() < limits().hard;
  });
  const double waited = waiting_since ? Now() - *waiting_since : 0;
  waited_seconds_ += waited;
  if (deadline.pauses_for_others) deadline.soft += waited;
  if (!lock.held()) return Incident{};
  if (!worker_) worker_ = std::make_unique<WorkerProcess>(options_.worker_command, references_.get());

  worker_->board().soft_deadline = limits().soft;
  Send(worker_->socket(), request);
  const double sent_at = Now();
  for (pollfd socket{worker_->socket(), POLLIN, 0}; poll(&socket, 1, kInspectionIntervalMs) <= 0;) {
    worker_->board().soft_deadline = limits().soft;
    if (std::optional<Incident> incident = Inspect(request, sent_at)) return *incident;
    if (Now() < limits().hard) continue;
    Dismiss(Outcome::kTimedOut, "");
    return Incident{};
  }
  std::optional<Reply> reply = ReceiveReply(worker_->socket());
  if (!reply) return Dismiss(Outcome::kCrashed, "");
  if (reply->error) throw Error(*reply->error);
  if (request.open) open_seconds_ = std::max(open_seconds_, Now() - sent_at);
  if (reply->result) compile_seconds_ = reply->result->profile.compile_seconds;
  return *reply;
}

Target Supervisor::ResolveAndLock(const std::string& target) {
  Deadline none;
  const Answer answer = Call({.describe = target}, nullptr, none);
  const Reply* reply = std::get_if<Reply>(&answer);
  if (reply == nullptr || !reply->hardware)
    Fail("the worker did not start: {}", std::get<Incident>(answer).detail);
  Target resolved = ResolveTarget(target, *reply->hardware);
  options_.lock_folders = FoldersToLock(resolved);
  slowdown_ = resolved.kind == DeviceKind::kEmulator ? kEmulatorSlowdown : 1;
  return resolved;
}

bool Supervisor::EnsureOpen(const Batch* batch, Deadline& deadline) {
  if (open_) return true;
  const Answer answer = Call({.open = workload_}, batch, deadline);
  const Incident* incident = std::get_if<Incident>(&answer);
  if (incident != nullptr && !incident->detail.empty())
    Fail("the worker failed while computing the reference{}: {}",
         opaque_ ? " with the default configuration" : "", incident->detail);
  return open_ = incident == nullptr;
}

bool Supervisor::Open(const OpenRequest& request, Deadline deadline) {
  const Program program = BindWorkload(request.workload).program;
  workload_ = request;
  workload_.libraries = options_.libraries;
  open_seconds_ = 0;
  compile_seconds_ = 0;
  work_ = CountWork(program);
  opaque_ = program.IsOpaque();
  const auto derived = static_cast<int64_t>(2 * TuningBytes(program) + kCompilerAllowanceBytes);
  memory_limit_bytes_ = options_.memory_limit_bytes > 0 ? options_.memory_limit_bytes : derived;
  // What a large workload left behind must not count against a small one.
  if (worker_ && worker_->ResidentBytes() > memory_limit_bytes_ / 2) worker_.reset();
  open_ = false;
  return EnsureOpen(nullptr, deadline);
}

BatchResult Supervisor::Run(const Batch& batch, Deadline deadline) {
  std::vector<std::optional<Measurement>> measurements(batch.schedules.size());
  std::vector<int> left(batch.schedules.size());
  std::iota(left.begin(), left.end(), 0);
  bool one_at_a_time = false;
  int unexplained = 0;
  // Opening again, even with nothing left to run, tells a faulty device from a faulty candidate.
  while (EnsureOpen(&batch, deadline) && !left.empty()) {
    Batch subset = Subset(batch, left);
    if (one_at_a_time) {
      subset.compile_threads = 1;
      subset.upcoming.clear();
    }
    Answer answer = Call({.batch = std::move(subset)}, &batch, deadline);
    if (Reply* reply = std::get_if<Reply>(&answer); reply != nullptr && reply->result) {
      BatchResult result = std::move(*reply->result);
      for (size_t i = 0; i < left.size(); ++i) {
        const std::optional<Measurement>& measurement = measurements[left[i]] =
            std::move(result.measurements[i]);
        if (measurement && measurement->outcome != Outcome::kDuplicate)
          workload_.known_objects.push_back(measurement->object_hash);
      }
      if (result.winner >= 0) result.winner = left[result.winner];
      result.measurements = std::move(measurements);
      return result;
    }
    const Incident& incident = std::get<Incident>(answer);
    if (incident.detail.empty()) break;
    const bool convicted = incident.suspects.size() == 1 && incident.suspects[0].first < kMaxBatch;
    if (convicted) {
      const auto [slot, phase] = incident.suspects[0];
      measurements[left[slot]] = {incident.outcome, phase, incident.detail};
      left.erase(left.begin() + slot);
    } else if (incident.suspects.empty() && ++unexplained > 1) {
      Fail("the worker keeps failing while no candidate is running: {}", incident.detail);
    }
    one_at_a_time |= !convicted && !incident.suspects.empty();
  }
  return {.measurements = std::move(measurements)};
}

}  // namespace hone

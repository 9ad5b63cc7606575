#include "tuner/search/ledger.h"

#include <algorithm>

namespace hone {
namespace {

constexpr size_t kLeadersKept = 64;

}  // namespace

void Ledger::Add(const Trial& trial) {
  const Measurement& measurement = trial.measurement;
  Tally& tally = schedules_[trial.candidate.schedule];
  const bool accident =
      measurement.outcome == Outcome::kTimedOut || measurement.outcome == Outcome::kOutOfMemory;
  if (!measurement.object_hash.empty()) tally.object_hash = measurement.object_hash;
  tally.failed = measurement.Failed();
  tally.accidents += accident ? 1 : 0;
  const bool open = accident ? tally.accidents == 1 : measurement.phase == Phase::kLink;
  tally.retry = open ? std::optional(trial.candidate) : std::nullopt;
  if (measurement.outcome == Outcome::kDuplicate) return;

  std::erase_if(leaders_,
                [&](const Trial& leader) { return leader.measurement.object_hash == tally.object_hash; });
  if (accident) {
    object_times_.erase(tally.object_hash);
  } else if (!tally.object_hash.empty()) {
    object_times_[tally.object_hash] = tally.failed ? 0 : measurement.time_ns;
  }
  if (tally.failed) return;
  const auto time = [](const Trial& leader) { return leader.measurement.time_ns; };
  leaders_.insert(std::ranges::upper_bound(leaders_, measurement.time_ns, {}, time), trial);
  if (leaders_.size() > kLeadersKept) leaders_.pop_back();
}

void Ledger::Rescale(double factor) {
  for (auto& [hash, time_ns] : object_times_) time_ns *= factor;
  for (Trial& leader : leaders_) leader.measurement.time_ns *= factor;
}

bool Ledger::Settled(const std::string& schedule) const {
  const auto found = schedules_.find(schedule);
  return found != schedules_.end() && !found->second.retry;
}

std::vector<Candidate> Ledger::Retries() const {
  std::vector<Candidate> retries;
  for (const auto& [schedule, tally] : schedules_) {
    if (tally.retry) retries.push_back(*tally.retry);
  }
  std::ranges::sort(retries, {}, &Candidate::schedule);
  return retries;
}

std::optional<double> Ledger::TimeOf(const std::string& schedule) const {
  const auto tally = schedules_.find(schedule);
  if (tally == schedules_.end() || tally->second.failed) return std::nullopt;
  const auto time = object_times_.find(tally->second.object_hash);
  return time != object_times_.end() && time->second > 0 ? std::optional(time->second) : std::nullopt;
}

std::vector<Trial> Ledger::Fastest(size_t count) const {
  return {leaders_.begin(), leaders_.begin() + static_cast<std::ptrdiff_t>(std::min(count, leaders_.size()))};
}

std::vector<std::string> Ledger::KnownObjects() const {
  std::vector<std::string> hashes;
  hashes.reserve(object_times_.size());
  for (const auto& [hash, time_ns] : object_times_) hashes.push_back(hash);
  return hashes;
}

}  // namespace hone

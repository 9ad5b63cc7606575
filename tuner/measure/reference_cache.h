#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

// Costly references, kept for a workload's later turns and for the workers that follow a crash. They are in a
// file in memory that the supervisor holds, and that one worker at a time uses.
class ReferenceCache {
 public:
  // Less than this is lost among the other costs of a turn.
  static constexpr double kLeastKeptSeconds = 0.005;

  ReferenceCache(int file, int64_t capacity_bytes, double least_seconds = kLeastKeptSeconds)
      : file_(file), capacity_bytes_(capacity_bytes), least_seconds_(least_seconds) {}

  // `identity` is any text that says all that the reference depends on.
  std::optional<std::vector<std::string>> Find(std::string_view identity) const;
  // It is dropped if it does not fit, or if computing it, in `seconds`, was about as quick as copying it.
  void Keep(std::string_view identity, const std::vector<std::string_view>& parts, double seconds) const;

 private:
  int file_;
  int64_t capacity_bytes_;
  double least_seconds_;
};

}  // namespace hone

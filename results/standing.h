// Which of an entry's champions counts.
#pragma once

#include <optional>
#include <span>

#include "results/records.h"

namespace hone {

// A trial that convicts a schedule, which gave a wrong result or crashed as it ran; or one that acquits it.
struct Ruling {
  bool acquits = false;
  std::string schedule;
  std::string object_hash;  // empty after a crash
  std::string compiler;
  double made_at = 0;
  bool elsewhere = false;  // it is of the same workload on other hardware, or under another timing method

  // Whether this acquittal ends that conviction.
  bool Lifts(const Ruling& conviction) const;
  // Whether this conviction holds for the champion, when build `user` compiles it. It does for the same
  // object code. For the schedule it does unless another build, which is not `user`, made it before the
  // champion was confirmed.
  bool Binds(const Champion& champion, std::string_view user) const;
};

// The trials that are rulings, in SQL. An acquittal is a duplicate that has a phase.
inline constexpr std::string_view kIsRuling =
    "(outcome = 'wrong' OR (outcome IN ('crashed', 'duplicate') AND phase IN ('check', 'time')))";

// What a history of marks and rulings, in any order, leaves in force. The latest mark on each question wins,
// and no mark undoes a conviction.
class Standing {
 public:
  explicit Standing(std::vector<Mark> marks = {}, const std::vector<Ruling>& rulings = {});

  bool empty() const { return bans_.empty() && !pin_ && convictions_.empty(); }
  const std::optional<Mark>& pin() const { return pin_; }
  const std::vector<Mark>& bans() const { return bans_; }
  const std::vector<Ruling>& convictions() const { return convictions_; }
  bool Pins(const std::string& schedule) const { return pin_ && pin_->schedule == schedule; }
  bool Bans(const std::string& schedule) const;
  bool Convicts(const Champion& champion, std::string_view compiler) const;
  // Whether it is neither banned nor convicted.
  bool Allows(const Champion& champion, std::string_view compiler) const;

  // Of champions that are allowed: the pinned one, else the latest of `compiler`, else the latest.
  std::optional<Champion> Choose(std::vector<Champion> champions, std::string_view compiler) const;

 private:
  std::optional<Mark> pin_;
  std::vector<Mark> bans_;
  std::vector<Ruling> convictions_;
};

}  // namespace hone

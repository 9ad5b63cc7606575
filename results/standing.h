// Which of an entry's champions counts.
#pragma once

#include <optional>
#include <span>

#include "results/records.h"

namespace hone {

// What a history of marks, in any order, leaves in force. The latest word on each question wins.
class Standing {
 public:
  explicit Standing(std::vector<Mark> marks = {});

  bool empty() const { return bans_.empty() && !pin_; }
  const std::optional<Mark>& pin() const { return pin_; }
  const std::vector<Mark>& bans() const { return bans_; }
  bool Bans(const std::string& schedule) const;

  // Of champions that are not banned: the pinned one, else the latest of `compiler`, else the latest.
  std::optional<Champion> Choose(std::vector<Champion> champions, std::string_view compiler) const;

 private:
  std::optional<Mark> pin_;
  std::vector<Mark> bans_;
};

}  // namespace hone

#include "results/standing.h"

#include <algorithm>

namespace hone {

Standing::Standing(std::vector<Mark> marks) {
  std::ranges::sort(marks, {},
                    [](const Mark& mark) { return std::tie(mark.made_at, mark.kind, mark.schedule); });
  for (const Mark& mark : marks) {
    if (mark.kind != Mark::kUnpin)
      std::erase_if(bans_, [&](const Mark& ban) { return ban.schedule == mark.schedule; });
    if (mark.kind == Mark::kBan) bans_.push_back(mark);
    if (mark.kind == Mark::kUnpin || (mark.kind == Mark::kBan && pin_ && pin_->schedule == mark.schedule))
      pin_.reset();
    if (mark.kind == Mark::kPin) pin_ = mark;
  }
}

bool Standing::Bans(const std::string& schedule) const {
  return std::ranges::count(bans_, schedule, &Mark::schedule) > 0;
}

std::optional<Champion> Standing::Choose(std::vector<Champion> champions, std::string_view compiler) const {
  std::erase_if(champions, [&](const Champion& champion) { return Bans(champion.candidate.schedule); });
  if (champions.empty()) return std::nullopt;
  for (Champion& champion : champions)
    champion.pinned = pin_ && pin_->schedule == champion.candidate.schedule;
  const auto rank = [&](const Champion& champion) {
    return std::tuple(champion.pinned, champion.compiler == compiler, champion.confirmed_at,
                      std::string_view(champion.candidate.schedule));
  };
  return std::move(*std::ranges::max_element(champions, {}, rank));
}

}  // namespace hone

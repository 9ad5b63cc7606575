#include "results/standing.h"

#include <algorithm>

namespace hone {
namespace {

bool IsOfCode(const Ruling& ruling, const std::string& object_hash) {
  return !object_hash.empty() && ruling.object_hash == object_hash;
}

}  // namespace

bool Ruling::Lifts(const Ruling& conviction) const {
  if (made_at <= conviction.made_at || (elsewhere && !conviction.elsewhere)) return false;
  return IsOfCode(conviction, object_hash) ||
         (schedule == conviction.schedule && compiler == conviction.compiler && !conviction.elsewhere);
}

bool Ruling::Binds(const Champion& champion, std::string_view user) const {
  if (IsOfCode(*this, champion.object_hash)) return true;
  if (elsewhere || schedule != champion.candidate.schedule) return false;
  return compiler == champion.compiler || compiler == user || made_at >= champion.confirmed_at;
}

Standing::Standing(std::vector<Mark> marks, const std::vector<Ruling>& rulings) {
  std::ranges::sort(marks, {},
                    [](const Mark& mark) { return std::tie(mark.made_at, mark.kind, mark.schedule); });
  for (const Mark& mark : marks) {
    if (mark.kind != Mark::kUnpin)
      std::erase_if(bans_, [&](const Mark& ban) { return ban.schedule == mark.schedule; });
    if (mark.kind == Mark::kBan) bans_.push_back(mark);
    if (mark.kind == Mark::kUnpin || (mark.kind == Mark::kBan && Pins(mark.schedule))) pin_.reset();
    if (mark.kind == Mark::kPin) pin_ = mark;
  }
  for (const Ruling& ruling : rulings) {
    if (!ruling.acquits) convictions_.push_back(ruling);
  }
  for (const Ruling& ruling : rulings) {
    if (ruling.acquits)
      std::erase_if(convictions_, [&](const Ruling& conviction) { return ruling.Lifts(conviction); });
  }
}

bool Standing::Bans(const std::string& schedule) const {
  return std::ranges::count(bans_, schedule, &Mark::schedule) > 0;
}

bool Standing::Convicts(const Champion& champion, std::string_view compiler) const {
  return std::ranges::any_of(convictions_,
                             [&](const Ruling& conviction) { return conviction.Binds(champion, compiler); });
}

bool Standing::Allows(const Champion& champion, std::string_view compiler) const {
  return !Bans(champion.candidate.schedule) && !Convicts(champion, compiler);
}

std::optional<Champion> Standing::Choose(std::vector<Champion> champions, std::string_view compiler) const {
  std::erase_if(champions, [&](const Champion& champion) { return !Allows(champion, compiler); });
  if (champions.empty()) return std::nullopt;
  for (Champion& champion : champions) champion.pinned = Pins(champion.candidate.schedule);
  const auto rank = [&](const Champion& champion) {
    return std::tuple(champion.pinned, champion.compiler == compiler, champion.confirmed_at,
                      std::string_view(champion.candidate.schedule));
  };
  return std::move(*std::ranges::max_element(champions, {}, rank));
}

}  // namespace hone

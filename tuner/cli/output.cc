#include "tuner/cli/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "results/destination.h"

namespace hone {

void PrintJson(const Json& json) {
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void PrintSummary(const std::string& line, const std::vector<std::string>& outputs) {
  const bool taken = std::ranges::any_of(
      outputs, [](const std::string& output) { return Locate(output).descriptor == STDOUT_FILENO; });
  fmt::print(taken ? stderr : stdout, "{}\n", Printable(line));
}

Json StoredJson(const std::string& text) {
  if (text.empty()) return nullptr;
  constexpr int64_t kMostBrackets = 10'000;  // printing recurses once for each level
  const bool shallow = std::ranges::count(text, '[') + std::ranges::count(text, '{') < kMostBrackets;
  return shallow && Json::accept(text) ? Json::parse(text) : Json(text);
}

Json TimeJson(double time_ns) { return time_ns > 0 ? Json(time_ns) : Json(); }

std::string FormatTime(double time_ns) {
  if (time_ns <= 0) return "-";
  constexpr auto kUnits = std::to_array({"ns", "us", "ms", "s"});
  size_t unit = 0;
  for (; time_ns >= 999.5 && unit + 1 < kUnits.size(); ++unit) time_ns /= 1000;
  return fmt::format("{:.{}f} {}", time_ns, (time_ns < 99.95 ? 1 : 0) + (time_ns < 9.995 ? 1 : 0),
                     kUnits[unit]);
}

std::string FormatChange(double ratio) { return fmt::format("{:+.1f}%", 100 * (ratio - 1)); }

std::string FormatAge(double unix_seconds) {
  const double age =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count() -
      unix_seconds;
  if (age < 120) return fmt::format("{:.0f} s ago", std::max(age, 0.0));
  if (age < 7200) return fmt::format("{:.0f} min ago", age / 60);
  return age < 172800 ? fmt::format("{:.0f} h ago", age / 3600) : fmt::format("{:.0f} days ago", age / 86400);
}

std::string Printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; }, ' ');
  return text;
}

void PrintTable(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignment[i] == 'l' ? row[i] + padding : padding + row[i]) + "  ";
    }
    fmt::print("{}\n", Printable(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
}

}  // namespace hone

#include "results/neighbours.h"

#include <llvm/Support/xxhash.h>

#include <cmath>
#include <set>

#include "search_spaces/language/lexer.h"
#include "search_spaces/problem/problem.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

constexpr int64_t kAlongOneSize = 2;
constexpr int64_t kAlongTheProduct = 24;
// A setting that differs in any way but size counts as this many doublings.
constexpr double kUnlike = 4;

std::optional<double> Doublings(const std::string& value) {
  const std::optional<int64_t> size = ParseInteger(value);
  return size > 0 ? std::optional(std::log2(static_cast<double>(*size))) : std::nullopt;
}

struct Place {
  int64_t line;
  double position;
};

// The line of products comes last.
std::vector<Place> Places(const Key& key, const std::string& family, const Settings& settings) {
  const auto line = [&](const Settings& fixed) {
    return static_cast<int64_t>(
        llvm::xxh3_64bits(Join({family, key.hardware, key.timing, SettingsText(fixed)})));
  };
  std::vector<Place> places;
  double product = 0;
  for (const auto& [name, value] : settings) {
    const std::optional<double> position = Doublings(value);
    if (!position) continue;
    Settings others = settings;
    others[name] = "?";
    places.push_back({line(others), *position});
    product += *position;
  }
  places.push_back({line({}), product});
  return places;
}

}  // namespace

double ShapeDistance(Settings ours, const Settings& theirs) {
  double distance = 0;
  for (const auto& [name, value] : theirs) {
    const auto own = ours.extract(name);
    if (own && own.mapped() == value) continue;
    const std::optional<double> from = own ? Doublings(own.mapped()) : std::nullopt;
    const std::optional<double> to = Doublings(value);
    distance += from && to ? std::abs(*from - *to) : kUnlike;
  }
  return distance + kUnlike * static_cast<double>(ours.size());
}

std::string FamilyOf(const Workload& workload) {
  const WorkloadSpec& spec = workload.spec;
  std::string text = spec.kernel;
  if (workload.problem) {
    text = "problem " + workload.problem->kernel;
  } else if (!IsBuiltin(spec.text.substr(0, spec.text.find(' ')))) {
    for (const Token& token : Tokenize(spec.source)) text.append(" ").append(token.text);
  }
  for (const Tensor& tensor : workload.program.tensors) text.append(" ").append(Name(tensor.type));
  return Hash(text);
}

std::string SettingsText(const Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings)
    text.append(text.empty() ? "" : " ").append(name).append("=").append(value);
  return text;
}

Settings ParseSettings(const std::string& text) {
  Settings settings;
  for (const std::string& word : Split(text, ' ')) {
    if (const size_t equals = word.find('='); equals != std::string::npos)
      settings[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return settings;
}

void IndexEntry(sql::Connection& connection, const Key& key) {
  connection.Query("SELECT family, settings FROM workloads WHERE id = ?", {key.workload},
                   [&](const sql::Row& row) {
                     for (const auto& [line, position] : Places(key, row.Text(0), ParseSettings(row.Text(1))))
                       connection.Query("INSERT OR IGNORE INTO neighbours VALUES (?, ?, ?, ?)",
                                        {line, position, key.workload, row.Text(1)});
                   });
}

std::vector<std::string> FindNeighbours(sql::Connection& connection, const Key& key,
                                        const std::string& family, const Settings& settings, size_t limit) {
  std::set<std::pair<double, std::string>> ranked;
  const std::vector<Place> places = Places(key, family, settings);
  for (const Place& place : places) {
    for (const char* query : {"SELECT workload, settings FROM neighbours WHERE line = ? AND position >= ? "
                              "ORDER BY position LIMIT ?",
                              "SELECT workload, settings FROM neighbours WHERE line = ? AND position < ? "
                              "ORDER BY position DESC LIMIT ?"}) {
      connection.Query(
          query, {place.line, place.position, &place == &places.back() ? kAlongTheProduct : kAlongOneSize},
          [&](const sql::Row& row) {
            ranked.emplace(ShapeDistance(settings, ParseSettings(row.Text(1))), row.Text(0));
          });
    }
  }
  std::vector<std::string> workloads;
  for (const auto& [distance, workload] : ranked) {
    if (workload != key.workload && workloads.size() < limit) workloads.push_back(workload);
  }
  return workloads;
}

}  // namespace hone

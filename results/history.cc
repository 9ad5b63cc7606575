#include "results/history.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hone {
namespace {

using Json = nlohmann::json;

void AppendRun(const sql::Row& row, History& history) {
  const auto position = static_cast<int>(history.runs.size());
  history.runs.push_back({row.Text(0), {row.Real(1), row.Real(2)}});
  const std::string* none = &*history.labels.emplace().first;
  for (const auto& [name, time_ns] : Json::parse(row.Text(3)).get<std::map<std::string, double>>()) {
    if (!IsValidTime(time_ns)) continue;
    Series& series = history.series[name];
    series.runs.push_back(position);
    series.times_ns.push_back(time_ns);
    series.labels.push_back(none);
  }
  for (const auto& [name, label] : Json::parse(row.Text(4)).get<std::map<std::string, std::string>>()) {
    if (const auto found = history.series.find(name); found != history.series.end())
      found->second.labels.back() = &*history.labels.insert(label).first;
  }
}

}  // namespace

void AddRun(Database& database, const std::string& branch, const RecordedRun& run, const BenchmarkFile& file,
            const std::map<std::string, double>& times_ns) {
  Json labels = Json::object();
  for (const auto& [name, time_ns] : times_ns) {
    if (const std::string& label = file.results.at(name).label; !label.empty()) labels[name] = label;
  }
  database.connection().Query(
      "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {branch, file.machine.shape, file.machine.model, run.order.first, run.order.second, run.commit,
       file.digest, Json(times_ns).dump(), labels.dump()});
}

std::vector<Machine> RecordedMachines(Database& database, const std::string& branch) {
  std::vector<Machine> machines;
  database.connection().Query("SELECT DISTINCT machine, model FROM runs WHERE branch = ? ORDER BY 1, 2 DESC",
                              {branch}, [&](const sql::Row& row) {
                                const Machine machine{row.Text(0), row.Text(1)};
                                if (machines.empty() || !machines.back().Matches(machine))
                                  machines.push_back(machine);
                              });
  return machines;
}

History ReadHistory(Database& database, const std::string& branch, const Machine& machine,
                    int64_t most_runs) {
  History history;
  history.machine = machine;
  sql::Connection& connection = database.connection();
  const auto append = [&](const sql::Row& row) {
    try {
      AppendRun(row, history);
    } catch (const Json::exception& error) {
      Fail("database {} has a damaged run: {}", connection.path(), error.what());
    }
  };
  const auto accept = [&](const sql::Row& row) {
    const auto found = history.series.find(row.Text(0));
    if (found == history.series.end()) return;
    Series& series = found->second;
    const auto earlier = [&](int run) {
      return history.runs[run].order < RunOrder(row.Real(1), row.Real(2));
    };
    series.accepted = std::ranges::partition_point(series.runs, earlier) - series.runs.begin();
    series.reason = row.Text(3);
  };
  connection.Transaction(sql::Access::kRead, [&] {
    connection.Query(
        "SELECT commit_id, committed_at, recorded_at, times_ns, labels FROM (SELECT rowid AS id, "
        "committed_at AS a, recorded_at AS b FROM runs "
        "WHERE branch = ?1 AND machine = ?2 AND (model = ?3 OR '' IN (model, ?3)) ORDER BY 2 DESC, 3 DESC "
        "LIMIT ?4) "
        "JOIN runs ON runs.rowid = id ORDER BY a, b",
        {branch, machine.shape, machine.model, most_runs}, append);
    connection.Query(
        "SELECT benchmark, since, tied, reason FROM acceptances WHERE branch = ? AND machine = ? ORDER BY "
        "made_at",
        {branch, machine.shape}, accept);
  });
  return history;
}

void AddAcceptance(Database& database, const std::string& branch, const Machine& machine,
                   const std::string& benchmark, RunOrder since, const std::string& reason) {
  database.connection().Query(
      "INSERT OR REPLACE INTO acceptances VALUES (?, ?, ?, ?, ?, ?, ?)",
      {branch, machine.shape, benchmark, UnixSeconds(), since.first, since.second, reason});
}

}  // namespace hone

#include "results/history.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace hone {
namespace {

using Json = nlohmann::json;

// Among a run's labels, this key holds {"program": NAME, "divisors": {BENCHMARK: DIVISOR}} as text, without
// the divisors that are 1. Runs in older databases lack it.
constexpr const char* kContextKey = "hone:context";

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void AppendRun(const sql::Row& row, History& history) {
  const auto position = static_cast<int>(history.runs.size());
  auto labels = Json::parse(row.Text(4)).get<std::map<std::string, std::string>>();
  const bool has_context = labels.contains(kContextKey);
  const Json context = has_context ? Json::parse(labels[kContextKey]) : Json::object();
  const Json divisors = context.value("divisors", Json::object());
  history.runs.push_back({row.Text(0), {row.Real(1), row.Real(2)}, context.value("program", "")});
  for (const auto& [name, time_ns] : Json::parse(row.Text(3)).get<std::map<std::string, double>>()) {
    if (!IsValidTime(time_ns)) continue;
    Series& series = history.series[name];
    const auto label = labels.find(name);
    series.runs.push_back(position);
    series.times_ns.push_back(time_ns);
    series.labels.push_back(&*history.labels.insert(label != labels.end() ? label->second : "").first);
    series.divisors.push_back(has_context ? divisors.value(name, int64_t{1}) : 0);
  }
}

// A program may be renamed, so two are told apart only where one commit has both.
bool IsShared(const Series& series, const std::vector<RecordedRun>& runs) {
  std::map<std::string_view, std::string_view> program_at;
  return std::ranges::any_of(series.runs, [&](int position) {
    const RecordedRun& run = runs[position];
    return !run.program.empty() && program_at.emplace(run.commit, run.program).first->second != run.program;
  });
}

// A run that names no program is of the one that alone has some benchmark of it.
void InferPrograms(History& history, std::span<const BenchmarkFile> current) {
  std::vector<std::string> inferred(history.runs.size());
  for (const auto& [name, series] : history.series) {
    if (history.shared.contains(name)) continue;
    std::string program = history.runs[series.runs.back()].program;
    for (const BenchmarkFile& file : current) {
      if (file.results.contains(name)) program = file.program;
    }
    for (const int run : series.runs) {
      if (inferred[run].empty()) inferred[run] = program;
    }
  }
  for (size_t run = 0; run < inferred.size(); ++run) {
    if (history.runs[run].program.empty()) history.runs[run].program = inferred[run];
  }
}

void SplitSharedSeries(History& history, std::span<const BenchmarkFile> current) {
  history.shared = SharedNames(current);
  for (const auto& [name, series] : history.series) {
    if (IsShared(series, history.runs)) history.shared.insert(name);
  }
  if (history.shared.empty()) return;
  InferPrograms(history, current);
  for (const std::string& name : history.shared) {
    const auto node = history.series.extract(name);
    if (!node) continue;
    const Series& mixed = node.mapped();
    for (size_t i = 0; i < mixed.runs.size(); ++i) {
      Series& own = history.series[history.SeriesName(name, history.runs[mixed.runs[i]].program)];
      own.runs.push_back(mixed.runs[i]);
      own.times_ns.push_back(mixed.times_ns[i]);
      own.labels.push_back(mixed.labels[i]);
      own.divisors.push_back(mixed.divisors[i]);
    }
  }
}

// A point of an unknown version of the library is taken to be of the next known one's.
void ConvertToLatestDivisor(Series& series) {
  int64_t divisor = 0;
  for (size_t i = series.runs.size(); i-- > 0;) {
    if (series.divisors[i] > 0) divisor = series.divisors[i];
    if (series.divisor == 0) series.divisor = divisor;
    if (divisor != series.divisor) series.times_ns[i] *= Conversion(divisor, series.divisor);
  }
}

// What was accepted before a name came to be shared holds for each program that has it.
std::vector<Series*> SeriesCalled(const std::string& name, History& history) {
  std::set<std::string> names = {name};
  if (history.shared.contains(name)) {
    for (const RecordedRun& run : history.runs) names.insert(history.SeriesName(name, run.program));
  }
  std::vector<Series*> called;
  for (const std::string& one : names) {
    if (const auto found = history.series.find(one); found != history.series.end())
      called.push_back(&found->second);
  }
  return called;
}

}  // namespace

std::set<std::string> SharedNames(std::span<const BenchmarkFile> files) {
  std::set<std::string> shared;
  std::map<std::string_view, std::string_view> program_of;
  for (const BenchmarkFile& file : files) {
    for (const auto& [name, result] : file.results) {
      if (!file.program.empty() && program_of.emplace(name, file.program).first->second != file.program)
        shared.insert(name);
    }
  }
  return shared;
}

void AddRun(Database& database, const std::string& branch, const RecordedRun& run, const BenchmarkFile& file,
            const std::map<std::string, double>& times_ns) {
  Json labels = Json::object();
  Json divisors = Json::object();
  for (const auto& [name, time_ns] : times_ns) {
    const BenchmarkResult& result = file.results.at(name);
    if (!result.label.empty()) labels[name] = result.label;
    if (result.divisor != 1) divisors[name] = result.divisor;
  }
  labels[kContextKey] = Dump({{"program", run.program}, {"divisors", divisors}});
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
                    int64_t most_commits, std::span<const BenchmarkFile> current) {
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
    const auto earlier = [&](int run) {
      return history.runs[run].order < RunOrder(row.Real(1), row.Real(2));
    };
    for (Series* series : SeriesCalled(row.Text(0), history)) {
      series->accepted = std::ranges::partition_point(series->runs, earlier) - series->runs.begin();
      series->reason = row.Text(3);
    }
  };
  connection.Transaction(sql::Access::kRead, [&] {
    connection.Query(
        "WITH own AS (SELECT rowid AS id, commit_id AS c, committed_at AS a, recorded_at AS b FROM runs "
        "WHERE branch = ?1 AND machine = ?2 AND (model = ?3 OR '' IN (model, ?3))) "
        "SELECT commit_id, committed_at, recorded_at, times_ns, labels FROM own JOIN runs ON runs.rowid = id "
        "WHERE c IN (SELECT c FROM own GROUP BY c ORDER BY max(a) DESC, max(b) DESC LIMIT ?4) ORDER BY a, b",
        {branch, machine.shape, machine.model, most_commits}, append);
    SplitSharedSeries(history, current);
    for (auto& [name, series] : history.series) ConvertToLatestDivisor(series);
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

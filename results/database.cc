#include "results/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "results/neighbours.h"
#include "results/schema.h"
#include "search_spaces/input_limits.h"
#include "search_spaces/problem/problem.h"
#include "search_spaces/text.h"
#include "search_spaces/work/needed_work.h"

namespace hone {
namespace {

using sql::Access;

// How long a reader goes on trying when it can get neither a lock nor a snapshot.
constexpr int kReadTimeoutMs = 2'000;
constexpr int kWriteTimeoutMs = 120'000;

// A clock that has gone back must not put a new row before an old one.
constexpr double kTickSeconds = 1e-3;

std::string Usable(const std::string& path, Access access) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (access == Access::kRead && status.type() == std::filesystem::file_type::not_found) {
    Fail("database {} does not exist; `hone tune` creates it", path);
  }
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status))
    Fail("database {} is not a regular file", path);
  return path;
}

sql::Value TimeOrNull(double time_ns) { return IsValidTime(time_ns) ? sql::Value(time_ns) : nullptr; }

Champion ReadChampion(const sql::Row& row, std::string compiler) {
  Champion champion{{PointFromJson(row.Text(1)), row.Text(0)},
                    row.Text(2),
                    row.Real(3),
                    row.Real(4),
                    {},
                    {row.Real(9), row.Real(10)},
                    {row.Real(7), row.Real(8)},
                    std::move(compiler),
                    row.Real(6)};
  for (const std::string& sample : Split(row.Text(5), ' ')) {
    if (const std::optional<double> time_ns = ParseNumber(sample)) champion.samples_ns.push_back(*time_ns);
  }
  return champion;
}

}  // namespace

double UnixSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Key KeyOf(const Workload& workload, const Target& target) {
  return {workload.id, Hash(HardwareIdentity(target)), TimingIdentity(target)};
}

Database::Database(const std::string& path, Access access)
    : connection_(Usable(path, access), access, access == Access::kRead ? kReadTimeoutMs : kWriteTimeoutMs) {
  CheckSchema(connection_, access);
}

int64_t Database::Intern(const Context& context) {
  const WorkloadSpec& spec = context.workload.spec;
  const auto [workload, hardware, timing] = KeyOf(context.workload, context.target);
  const auto find = [&, key = std::array{workload, hardware, timing}] {
    return connection_.Integer(
        "SELECT id FROM contexts WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = ?",
        {key[0], key[1], key[2], context.compiler});
  };
  // A workload that came from a published file gets its source.
  if (find() > 0 && FindWorkload(workload)) return find();
  // Of a user's own source only the hash is kept, so that no database says what to compile.
  const Problem* problem = context.workload.problem.get();
  const std::string source = problem != nullptr ? problem->source_hash : Hash(spec.source.text);
  connection_.Query("INSERT OR IGNORE INTO sources VALUES (?, ?)",
                    {source, problem != nullptr ? "" : spec.source.text});
  connection_.Query(
      "INSERT INTO workloads VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET (text, source, kernel, "
      "settings) = "
      "(excluded.text, excluded.source, excluded.kernel, excluded.settings) WHERE source = ''",
      {workload, spec.text, source, spec.kernel, SettingsText(spec.settings), FamilyOf(context.workload)});
  connection_.Query("INSERT OR IGNORE INTO hardware VALUES (?, ?)",
                    {hardware, HardwareIdentity(context.target)});
  connection_.Query("INSERT OR IGNORE INTO contexts VALUES (NULL, ?, ?, ?, ?, ?)",
                    {workload, hardware, timing, context.compiler, ToString(context.target)});
  return find();
}

void Database::WriteJob(const Job& job) {
  if (job.name.empty()) return;
  connection_.Query("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)",
                    {job.name, job.spent_seconds, int64_t{job.finished}});
}

void Database::WriteTrial(int64_t context, const Trial& trial) {
  const Measurement& measured = trial.measurement;
  // No two trials of a context share a time, so a merge can tell them apart.
  connection_.Query(
      "INSERT INTO trials VALUES (NULL, ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
      "max(?, (SELECT ifnull(max(made_at), 0) + 1e-6 FROM trials WHERE context = ?1)))",
      {context, trial.candidate.schedule, ToJson(trial.candidate.point), measured.object_hash,
       Name(measured.outcome), Name(measured.phase), measured.detail,
       TimeOrNull(measured.outcome == Outcome::kMeasured ? measured.time_ns : 0), int64_t{measured.samples},
       trial.job, UnixSeconds()});
}

void Database::Record(const Context& context, std::span<const Trial> trials, const Job& job) {
  connection_.Transaction(Access::kWrite, [&] {
    const int64_t id = Intern(context);
    for (const Trial& trial : trials) WriteTrial(id, trial);
    WriteJob(job);
  });
}

// A later confirmation alone acquits nothing, since it may come from a tuner or a shard that never knew of
// the conviction. So the acquittal is a row of its own, which only a database that has the conviction writes.
void Database::AcquitIfRetried(const Context& context, Champion champion) {
  champion.compiler = context.compiler;
  champion.confirmed_at = UnixSeconds();
  const Standing standing = StandingOf(KeyOf(context.workload, context.target));
  std::optional<double> convicted_at;
  for (const Ruling& conviction : standing.convictions()) {
    if (conviction.Binds(champion, context.compiler))
      convicted_at = std::max(convicted_at.value_or(0), conviction.made_at);
  }
  if (!convicted_at) return;
  const int64_t id = Intern(context);
  const int64_t passes = connection_.Integer(
      "SELECT count(*) FROM trials "
      "WHERE context = ? AND made_at > ? AND outcome = 'measured' AND schedule = ?",
      {id, *convicted_at, champion.candidate.schedule});
  if (passes == 0) return;
  const Measurement acquittal{Outcome::kDuplicate, Phase::kCheck, "it passed the checks that it had failed",
                              champion.object_hash};
  WriteTrial(id, {champion.candidate, acquittal});
}

void Database::Crown(const Context& context, const Champion& champion) {
  if (!IsValidTime(champion.time_ns)) Fail("{} ns is not a time that a champion can have", champion.time_ns);
  const Work work = NeededWork(context.workload.program);
  connection_.Transaction(Access::kWrite, [&] {
    const Key key = KeyOf(context.workload, context.target);
    const std::vector<Champion> latest = ChampionHistory(key, 1);
    const auto rate = [](double measured) { return std::isfinite(measured) ? measured : 0; };
    connection_.Query(
        "INSERT INTO champions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {Intern(context), champion.candidate.schedule, ToJson(champion.candidate.point), champion.object_hash,
         champion.time_ns, TimeOrNull(champion.default_ns),
         fmt::format("{:.6g}", fmt::join(champion.samples_ns, " ")),
         std::max(UnixSeconds(), latest.empty() ? 0 : latest[0].confirmed_at + kTickSeconds), work.operations,
         work.bytes, rate(champion.peaks.operations_per_ns), rate(champion.peaks.bytes_per_ns)});
    IndexEntry(connection_, key);
    AcquitIfRetried(context, champion);
  });
}

void Database::SaveJob(const Job& job) {
  if (!job.name.empty()) connection_.Transaction(Access::kWrite, [&] { WriteJob(job); });
}

void Database::AddMark(const Key& key, const Mark& mark) {
  connection_.Transaction(Access::kWrite, [&] {
    double made_at = UnixSeconds();
    for (const Mark& earlier : Marks(key)) made_at = std::max(made_at, earlier.made_at + kTickSeconds);
    connection_.Query(
        "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)",
        {key.workload, key.hardware, key.timing, made_at, Name(mark.kind), mark.schedule, mark.reason});
  });
}

void Database::AddShard(const Shard& shard) {
  connection_.Query("INSERT OR IGNORE INTO shards VALUES (?, ?, ?, ?)",
                    {shard.suite, shard.hardware, shard.count, shard.number});
}

std::vector<Trial> Database::Trials(const Key& key, std::string_view compiler) {
  std::vector<Trial> trials;
  connection_.Query(
      "SELECT point, schedule, outcome, phase, detail, object_hash, time_ns, samples, job FROM trials t JOIN "
      "contexts x "
      "ON x.id = t.context WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = ? ORDER BY "
      "made_at",
      {key.workload, key.hardware, key.timing, compiler}, [&](const sql::Row& row) {
        Trial trial{{PointFromJson(row.Text(0)), row.Text(1)},
                    {ParseOutcome(row.Text(2)), ParsePhase(row.Text(3)), row.Text(4), row.Text(5),
                     row.Real(6), static_cast<int>(row.Integer(7))},
                    row.Text(8)};
        if (trial.measurement.outcome != Outcome::kMeasured || IsValidTime(trial.measurement.time_ns))
          trials.push_back(std::move(trial));
      });
  return trials;
}

std::vector<std::pair<Measurement, int64_t>> Database::Failures(const Key& key, double since) {
  std::vector<std::pair<Measurement, int64_t>> failures;
  connection_.Query(
      "SELECT outcome, phase, detail, count(*), max(made_at) FROM contexts x JOIN trials ON context = x.id "
      "WHERE workload = ? "
      "AND hardware = ? AND timing = ? AND made_at >= ? AND outcome NOT IN ('measured', 'duplicate') GROUP "
      "BY 1, 2",
      {key.workload, key.hardware, key.timing, since}, [&](const sql::Row& row) {
        failures.push_back(
            {{ParseOutcome(row.Text(0)), ParsePhase(row.Text(1)), row.Text(2)}, row.Integer(3)});
      });
  return failures;
}

std::vector<Mark> Database::Marks(const Key& key) {
  std::vector<Mark> marks;
  connection_.Query(
      "SELECT kind, schedule, reason, made_at FROM marks WHERE workload = ? AND hardware = ? AND timing = ?",
      {key.workload, key.hardware, key.timing}, [&](const sql::Row& row) {
        marks.push_back({ParseMarkKind(row.Text(0)), row.Text(1), row.Text(2), row.Real(3)});
      });
  return marks;
}

std::vector<Ruling> Database::Rulings(const Key& key) {
  std::vector<Ruling> rulings;
  connection_.Query(
      fmt::format(
          "SELECT outcome = 'duplicate', schedule, object_hash, compiler, made_at, hardware <> ?2 OR "
          "timing <> ?3 FROM contexts x CROSS JOIN trials ON context = x.id WHERE workload = ?1 AND {}",
          kIsRuling),
      {key.workload, key.hardware, key.timing}, [&](const sql::Row& row) {
        rulings.push_back(
            {row.Integer(0) != 0, row.Text(1), row.Text(2), row.Text(3), row.Real(4), row.Integer(5) != 0});
      });
  return rulings;
}

std::vector<Champion> Database::ChampionHistory(const Key& key, int64_t limit) {
  std::vector<Champion> champions;
  const auto of_context = [&](const sql::Row& context) {
    // The table's own checks do not bind a file that something else wrote.
    connection_.Query(
        "SELECT schedule, point, object_hash, time_ns, default_ns, samples_ns, confirmed_at, operations, "
        "bytes, peak_operations_per_ns, "
        "peak_bytes_per_ns FROM champions "
        "WHERE context = ? AND time_ns > 0 AND time_ns < 1e300 ORDER BY confirmed_at DESC, object_hash DESC "
        "LIMIT ?",
        {context.Integer(0), limit},
        [&](const sql::Row& row) { champions.push_back(ReadChampion(row, context.Text(1))); });
  };
  connection_.Query("SELECT id, compiler FROM contexts WHERE workload = ? AND hardware = ? AND timing = ?",
                    {key.workload, key.hardware, key.timing}, of_context);
  std::ranges::stable_sort(champions, std::greater(), &Champion::confirmed_at);
  return champions;
}

std::optional<Champion> Database::CurrentChampion(const Key& key, std::string_view compiler,
                                                  const Standing& standing) {
  return standing.Choose(ChampionHistory(key, standing.empty() ? 1 : INT64_MAX), compiler);
}

std::optional<Champion> Database::CurrentChampion(const Context& context) {
  const Key key = KeyOf(context.workload, context.target);
  std::optional<Champion> champion;
  connection_.Transaction(Access::kRead,
                          [&] { champion = CurrentChampion(key, context.compiler, StandingOf(key)); });
  return champion;
}

std::vector<Key> Database::NearestShapes(const Workload& workload, const Key& key, size_t limit) {
  std::vector<Key> keys;
  connection_.Transaction(Access::kRead, [&] {
    for (std::string& id :
         FindNeighbours(connection_, key, FamilyOf(workload), workload.spec.settings, limit))
      keys.push_back({std::move(id), key.hardware, key.timing});
  });
  return keys;
}

std::vector<Key> Database::OtherHardware(const Key& key, const Target& target) {
  std::vector<std::pair<double, Key>> ranked;
  const std::string own = HardwareIdentity(target);
  connection_.Query(
      "SELECT DISTINCT hardware, timing, description FROM contexts JOIN hardware h ON h.id = hardware WHERE "
      "workload = ?",
      {key.workload}, [&](const sql::Row& row) {
        const Key other{key.workload, row.Text(0), row.Text(1)};
        const double distance =
            CompareHardware(own, row.Text(2)).distance + (other.timing == key.timing ? 0 : 1);
        if (other != key && std::isfinite(distance)) ranked.emplace_back(distance, other);
      });
  std::ranges::sort(ranked);
  std::vector<Key> keys(ranked.size());
  std::ranges::transform(ranked, keys.begin(), [](const auto& entry) { return entry.second; });
  return keys;
}

std::vector<Key> Database::Keys() {
  std::vector<Key> keys;
  connection_.Query("SELECT DISTINCT workload, hardware, timing FROM contexts", {},
                    [&](const sql::Row& row) { keys.push_back({row.Text(0), row.Text(1), row.Text(2)}); });
  return keys;
}

Entry Database::Describe(const Key& key) {
  Entry entry{.key = key};
  connection_.Query(
      "SELECT w.text, w.settings, min(x.target), h.description FROM contexts x JOIN workloads w ON w.id = "
      "x.workload "
      "JOIN hardware h ON h.id = x.hardware WHERE workload = ? AND hardware = ? AND timing = ?",
      {key.workload, key.hardware, key.timing},
      [&](const sql::Row& row) { entry = {key, row.Text(0), row.Text(1), row.Text(2), row.Text(3)}; });
  return entry;
}

std::vector<Entry> Database::Entries(bool unfinished) {
  std::vector<Entry> entries;
  const auto add = [&](const Key& key) {
    std::optional<Champion> champion = CurrentChampion(key, "", StandingOf(key));
    if (!champion && !unfinished) return;
    Entry& entry = entries.emplace_back(Describe(key));
    if (champion) entry.champion = std::move(*champion);
    connection_.Query(
        "SELECT compiler, count(*) FROM contexts x JOIN trials t ON t.context = x.id WHERE workload = ? AND "
        "hardware = ? AND timing = ? "
        "AND outcome <> 'duplicate' GROUP BY x.id ORDER BY max(made_at)",
        {key.workload, key.hardware, key.timing}, [&](const sql::Row& counted) {
          if (!champion) entry.champion.compiler = counted.Text(0);
          if (counted.Text(0) == entry.champion.compiler) entry.trials = counted.Integer(1);
        });
  };
  connection_.Transaction(Access::kRead, [&] { std::ranges::for_each(Keys(), add); });
  std::ranges::stable_sort(
      entries, {}, [](const Entry& entry) { return std::tie(entry.workload, entry.target, entry.hardware); });
  return entries;
}

std::optional<WorkloadSpec> Database::FindWorkload(const std::string& id) {
  std::optional<WorkloadSpec> spec;
  connection_.Query(
      "SELECT w.text, s.text, kernel, settings FROM workloads w JOIN sources s ON s.hash = source WHERE id = "
      "? AND source <> '' AND s.text <> ''",
      {id}, [&](const sql::Row& row) {
        spec = {row.Text(0), {"<stored>", row.Text(1)}, row.Text(2), ParseSettings(row.Text(3))};
      });
  return spec;
}

Job Database::FindJob(const std::string& name) {
  Job job{.name = name};
  connection_.Query("SELECT spent_seconds, finished FROM jobs WHERE name = ?", {name},
                    [&](const sql::Row& row) { job = {name, row.Real(0), row.Integer(1) != 0}; });
  return job;
}

std::vector<Shard> Database::MissingShards() {
  std::vector<Shard> missing;
  connection_.Query("SELECT suite, hardware, count, json_group_array(number) FROM shards GROUP BY 1, 2, 3",
                    {}, [&](const sql::Row& row) {
                      const auto numbers = nlohmann::json::parse(row.Text(3)).get<std::set<int64_t>>();
                      for (int64_t number = 0; number < std::min(row.Integer(2), kMaxShards); ++number) {
                        if (!numbers.contains(number))
                          missing.push_back({row.Text(0), row.Text(1), row.Integer(2), number});
                      }
                    });
  return missing;
}

}  // namespace hone

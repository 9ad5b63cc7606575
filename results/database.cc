#include "results/database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <map>

#include "results/schema.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using sql::Access;

// A writer holds the lock for milliseconds. Production would rather fail than stall behind a stuck one.
constexpr int kReadTimeoutMs = 2'000;
constexpr int kWriteTimeoutMs = 120'000;

constexpr std::string_view kChampionColumns =
    "c.schedule, c.point, c.object_hash, c.time_ns, c.default_ns, c.samples_ns, x.compiler, c.confirmed_at";
// The table's own checks do not bind a file that something else wrote.
constexpr std::string_view kValidTime = "c.time_ns > 0 AND c.time_ns < 1e300";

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

double UnixSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

sql::Value TimeOrNull(double time_ns) { return IsValidTime(time_ns) ? sql::Value(time_ns) : nullptr; }

std::string HardwareId(const Target& target) { return Hash(HardwareIdentity(target)); }

// In doublings of a size. Any other difference counts as four.
double Distance(Settings settings, const std::string& stored) {
  constexpr double kUnlike = 4;
  double distance = 0;
  for (const std::string& word : Split(stored, ' ')) {
    const std::vector<std::string> sides = Split(word, '=');
    const auto own = settings.extract(sides[0]);
    if (own && own.mapped() == sides.back()) continue;
    const std::optional<int64_t> ours = ParseInteger(own ? own.mapped() : "");
    const std::optional<int64_t> theirs = ParseInteger(sides.back());
    distance += ours > 0 && theirs > 0
                    ? std::abs(std::log2(static_cast<double>(*ours) / static_cast<double>(*theirs)))
                    : kUnlike;
  }
  return distance + kUnlike * static_cast<double>(settings.size());
}

Champion ReadChampion(const sql::Row& row) {
  Champion champion{{PointFromJson(row.Text(1)), row.Text(0)},
                    row.Text(2),
                    row.Real(3),
                    row.Real(4),
                    {},
                    row.Text(6),
                    row.Real(7)};
  for (const std::string& sample : Split(row.Text(5), ' ')) {
    if (const std::optional<double> time_ns = ParseNumber(sample)) champion.samples_ns.push_back(*time_ns);
  }
  return champion;
}

}  // namespace

Database::Database(const std::string& path, Access access)
    : connection_(Usable(path, access), access, access == Access::kRead ? kReadTimeoutMs : kWriteTimeoutMs) {
  CheckSchema(connection_, access);
}

int64_t Database::Intern(const Context& context) {
  const WorkloadSpec& spec = context.workload.spec;
  const std::string source = Hash(spec.source.text);
  const std::string hardware = HardwareId(context.target);
  const std::string timing = TimingIdentity(context.target);
  std::vector<std::string> settings;
  for (const auto& [name, value] : spec.settings) settings.push_back(fmt::format("{}={}", name, value));
  connection_.Query("INSERT OR IGNORE INTO sources VALUES (?, ?)", {source, spec.source.text});
  connection_.Query("INSERT OR IGNORE INTO workloads VALUES (?, ?, ?, ?, ?)",
                    {context.workload.id, spec.text, source, spec.kernel, Join(settings, " ")});
  connection_.Query("INSERT OR IGNORE INTO hardware VALUES (?, ?)",
                    {hardware, HardwareIdentity(context.target)});
  connection_.Query("INSERT OR IGNORE INTO contexts VALUES (NULL, ?, ?, ?, ?, ?)",
                    {context.workload.id, hardware, timing, context.compiler, ToString(context.target)});
  return connection_.Integer(
      "SELECT id FROM contexts WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = ?",
      {context.workload.id, hardware, timing, context.compiler});
}

void Database::WriteJob(const Job& job) {
  if (job.name.empty()) return;
  connection_.Query("INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)",
                    {job.name, job.spent_seconds, int64_t{job.finished}});
}

void Database::Record(const Context& context, std::span<const Trial> trials, const Job& job) {
  connection_.Transaction(Access::kWrite, [&] {
    const int64_t id = Intern(context);
    for (const auto& [candidate, measured, job_name] : trials) {
      connection_.Query("INSERT INTO trials VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        {id, candidate.schedule, ToJson(candidate.point), measured.object_hash,
                         Name(measured.outcome), Name(measured.phase), measured.detail,
                         TimeOrNull(measured.outcome == Outcome::kMeasured ? measured.time_ns : 0),
                         int64_t{measured.samples}, job_name, UnixSeconds()});
    }
    WriteJob(job);
  });
}

void Database::Crown(const Context& context, const Champion& champion) {
  if (!IsValidTime(champion.time_ns)) Fail("{} ns is not a time that a champion can have", champion.time_ns);
  connection_.Transaction(Access::kWrite, [&] {
    connection_.Query("INSERT INTO champions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                      {Intern(context), champion.candidate.schedule, ToJson(champion.candidate.point),
                       champion.object_hash, champion.time_ns, TimeOrNull(champion.default_ns),
                       fmt::format("{:.6g}", fmt::join(champion.samples_ns, " ")), UnixSeconds()});
  });
}

void Database::SaveJob(const Job& job) {
  if (!job.name.empty()) connection_.Transaction(Access::kWrite, [&] { WriteJob(job); });
}

std::vector<Trial> Database::Trials(const Context& context) {
  std::vector<Trial> trials;
  connection_.Query(
      "SELECT point, schedule, outcome, phase, detail, object_hash, time_ns, samples, job FROM trials t "
      "JOIN contexts x ON x.id = t.context WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = "
      "? ORDER BY t.id",
      {context.workload.id, HardwareId(context.target), TimingIdentity(context.target), context.compiler},
      [&](const sql::Row& row) {
        Trial trial{{PointFromJson(row.Text(0)), row.Text(1)},
                    {ParseOutcome(row.Text(2)), ParsePhase(row.Text(3)), row.Text(4), row.Text(5),
                     row.Real(6), static_cast<int>(row.Integer(7))},
                    row.Text(8)};
        if (trial.measurement.outcome != Outcome::kMeasured || IsValidTime(trial.measurement.time_ns))
          trials.push_back(std::move(trial));
      });
  return trials;
}

std::vector<Champion> Database::Champions(const Context& context, std::string_view preferred_compiler,
                                          int64_t limit) {
  std::vector<Champion> champions;
  connection_.Query(fmt::format("SELECT {} FROM champions c JOIN contexts x ON x.id = c.context WHERE "
                                "workload = ? AND hardware = ? "
                                "AND timing = ? AND {} ORDER BY compiler = ? DESC, c.id DESC LIMIT ?",
                                kChampionColumns, kValidTime),
                    {context.workload.id, HardwareId(context.target), TimingIdentity(context.target),
                     preferred_compiler, limit},
                    [&](const sql::Row& row) { champions.push_back(ReadChampion(row)); });
  return champions;
}

std::vector<Champion> Database::ChampionHistory(const Context& context, int64_t limit) {
  return Champions(context, "", limit);
}

std::optional<Champion> Database::CurrentChampion(const Context& context) {
  std::vector<Champion> champions = Champions(context, context.compiler, 1);
  return champions.empty() ? std::nullopt : std::optional(std::move(champions[0]));
}

std::vector<Point> Database::NearbyPoints(const Context& context, size_t limit) {
  const WorkloadSpec& spec = context.workload.spec;
  const std::string hardware = HardwareId(context.target);
  std::multimap<double, std::string> ranked;
  connection_.Query(
      "SELECT w.settings, x.hardware, c.point FROM workloads w JOIN contexts x ON x.workload = w.id JOIN "
      "champions c ON c.id = "
      "(SELECT max(id) FROM champions WHERE context = x.id) WHERE w.source = ? AND w.kernel = ? AND x.timing "
      "= ? "
      "AND NOT (w.id = ? AND x.hardware = ?)",
      {Hash(spec.source.text), spec.kernel, TimingIdentity(context.target), context.workload.id, hardware},
      [&](const sql::Row& row) {
        ranked.emplace(Distance(spec.settings, row.Text(0)) + (row.Text(1) == hardware ? 0 : 1), row.Text(2));
      });
  std::vector<Point> points;
  for (auto next = ranked.begin(); next != ranked.end() && points.size() < limit; ++next)
    points.push_back(PointFromJson(next->second));
  return points;
}

std::vector<Entry> Database::Entries() {
  std::vector<Entry> entries;
  connection_.Query(
      fmt::format(
          "SELECT {}, w.text, x.target, h.description, x.timing, "
          "(SELECT count(*) FROM trials t WHERE t.context = x.id AND outcome <> 'duplicate') "
          "FROM champions c JOIN contexts x ON x.id = c.context JOIN workloads w ON w.id = x.workload "
          "JOIN hardware h ON h.id = x.hardware WHERE c.id IN "
          "(SELECT max(c.id) FROM champions c JOIN contexts x ON x.id = c.context WHERE {} "
          "GROUP BY workload, hardware, timing) ORDER BY w.text, x.target, h.description",
          kChampionColumns, kValidTime),
      {}, [&](const sql::Row& row) {
        entries.push_back(
            {row.Text(8), row.Text(9), row.Text(10), row.Text(11), row.Integer(12), ReadChampion(row)});
      });
  return entries;
}

Job Database::FindJob(const std::string& name) {
  Job job{.name = name};
  connection_.Query("SELECT spent_seconds, finished FROM jobs WHERE name = ?", {name},
                    [&](const sql::Row& row) { job = {name, row.Real(0), row.Integer(1) != 0}; });
  return job;
}

}  // namespace hone

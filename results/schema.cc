#include "results/schema.h"

#include <array>
#include <span>

#include "results/neighbours.h"
#include "results/standing.h"
#include "search_spaces/arithmetic.h"

namespace hone {
namespace {

// Step n takes a database from version n to version n + 1. A released step never changes.
// docs/database.md describes the tables.
constexpr auto kSteps = std::to_array<const char*>({R"sql(
CREATE TABLE sources (
  hash TEXT PRIMARY KEY,
  text TEXT NOT NULL
) STRICT;
CREATE TABLE workloads (
  id       TEXT PRIMARY KEY,
  text     TEXT NOT NULL,
  source   TEXT NOT NULL REFERENCES sources,
  kernel   TEXT NOT NULL,
  settings TEXT NOT NULL
) STRICT;
CREATE TABLE hardware (
  id          TEXT PRIMARY KEY,
  description TEXT NOT NULL
) STRICT;
CREATE TABLE contexts (
  id       INTEGER PRIMARY KEY,
  workload TEXT NOT NULL REFERENCES workloads,
  hardware TEXT NOT NULL REFERENCES hardware,
  timing   TEXT NOT NULL,
  compiler TEXT NOT NULL,
  target   TEXT NOT NULL,
  UNIQUE (workload, hardware, timing, compiler)
) STRICT;
CREATE TABLE trials (
  id          INTEGER PRIMARY KEY,
  context     INTEGER NOT NULL REFERENCES contexts,
  schedule    TEXT NOT NULL,
  point       TEXT NOT NULL,
  object_hash TEXT NOT NULL,
  outcome     TEXT NOT NULL,
  phase       TEXT NOT NULL,
  detail      TEXT NOT NULL,
  time_ns     REAL CHECK (time_ns > 0 AND time_ns < 1e300),
  samples     INTEGER NOT NULL,
  job         TEXT NOT NULL,
  made_at     REAL NOT NULL,
  CHECK ((outcome = 'measured') = (time_ns IS NOT NULL))
) STRICT;
CREATE INDEX trials_by_context ON trials (context);
CREATE TABLE champions (
  id           INTEGER PRIMARY KEY,
  context      INTEGER NOT NULL REFERENCES contexts,
  schedule     TEXT NOT NULL,
  point        TEXT NOT NULL,
  object_hash  TEXT NOT NULL,
  time_ns      REAL NOT NULL CHECK (time_ns > 0 AND time_ns < 1e300),
  default_ns   REAL CHECK (default_ns > 0 AND default_ns < 1e300),
  samples_ns   TEXT NOT NULL,
  confirmed_at REAL NOT NULL
) STRICT;
CREATE INDEX champions_by_context ON champions (context);
CREATE TABLE jobs (
  name          TEXT PRIMARY KEY,
  spent_seconds REAL NOT NULL,
  finished      INTEGER NOT NULL
) STRICT;
)sql",
                                                    R"sql(
ALTER TABLE workloads ADD COLUMN family TEXT NOT NULL DEFAULT '';
ALTER TABLE champions ADD COLUMN operations REAL NOT NULL DEFAULT 0;
ALTER TABLE champions ADD COLUMN bytes REAL NOT NULL DEFAULT 0;
ALTER TABLE champions ADD COLUMN peak_operations_per_ns REAL NOT NULL DEFAULT 0;
ALTER TABLE champions ADD COLUMN peak_bytes_per_ns REAL NOT NULL DEFAULT 0;
DROP INDEX trials_by_context;
CREATE INDEX trials_by_context ON trials (context, made_at);
DROP INDEX champions_by_context;
CREATE UNIQUE INDEX champions_by_context ON champions (context, confirmed_at, object_hash);
CREATE TABLE marks (
  workload TEXT NOT NULL,
  hardware TEXT NOT NULL,
  timing   TEXT NOT NULL,
  made_at  REAL NOT NULL,
  kind     TEXT NOT NULL CHECK (kind IN ('pin', 'unpin', 'ban', 'unban')),
  schedule TEXT NOT NULL,
  reason   TEXT NOT NULL,
  PRIMARY KEY (workload, hardware, timing, made_at, kind, schedule)
) STRICT, WITHOUT ROWID;
CREATE TABLE neighbours (
  line     INTEGER NOT NULL,
  position REAL NOT NULL,
  workload TEXT NOT NULL,
  settings TEXT NOT NULL,
  PRIMARY KEY (line, position, workload)
) STRICT, WITHOUT ROWID;
CREATE TABLE shards (
  suite    TEXT NOT NULL,
  hardware TEXT NOT NULL,
  count    INTEGER NOT NULL,
  number   INTEGER NOT NULL,
  PRIMARY KEY (suite, hardware, count, number)
) STRICT, WITHOUT ROWID;
CREATE TABLE runs (
  branch       TEXT NOT NULL,
  machine      TEXT NOT NULL,
  model        TEXT NOT NULL,
  committed_at REAL NOT NULL,
  recorded_at  REAL NOT NULL,
  commit_id    TEXT NOT NULL,
  digest       TEXT NOT NULL,
  times_ns     TEXT NOT NULL,
  labels       TEXT NOT NULL,
  UNIQUE (branch, commit_id, digest)
) STRICT;
CREATE INDEX runs_in_order ON runs (branch, machine, committed_at, recorded_at);
CREATE TABLE acceptances (
  branch    TEXT NOT NULL,
  machine   TEXT NOT NULL,
  benchmark TEXT NOT NULL,
  made_at   REAL NOT NULL,
  since     REAL NOT NULL,
  tied      REAL NOT NULL,
  reason    TEXT NOT NULL,
  PRIMARY KEY (branch, machine, benchmark, made_at)
) STRICT, WITHOUT ROWID;
CREATE TABLE publication (
  checksum TEXT NOT NULL
) STRICT;
)sql"});

// What SQL alone cannot fill in, for a file from before format 2.
void FindFamilies(sql::Connection& connection) {
  std::vector<std::pair<std::string, WorkloadSpec>> stored;
  connection.Query(
      "SELECT id, w.text, s.text, kernel, settings FROM workloads w JOIN sources s ON s.hash = source", {},
      [&](const sql::Row& row) {
        stored.push_back(
            {row.Text(0), {row.Text(1), {"<stored>", row.Text(2)}, row.Text(3), ParseSettings(row.Text(4))}});
      });
  for (const auto& [id, spec] : stored) {
    std::string family = id;
    try {
      family = FamilyOf(BindWorkload(spec));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is then a family of its own.
    }
    connection.Query("UPDATE workloads SET family = ? WHERE id = ?", {family, id});
  }
  connection.Query(
      "SELECT DISTINCT workload, hardware, timing FROM contexts x JOIN champions ON context = x.id", {},
      [&](const sql::Row& row) { IndexEntry(connection, {row.Text(0), row.Text(1), row.Text(2)}); });
}

void Migrate(sql::Connection& connection, int64_t version) {
  for (const char* step : std::span(kSteps).subspan(version)) connection.Script(step);
  if (version == 1) FindFamilies(connection);
  connection.Script(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, kSteps.size()));
}

// 0 for an empty file.
int64_t ReadVersion(sql::Connection& connection) {
  const std::string& path = connection.path();
  const int64_t application = connection.Integer("PRAGMA application_id");
  const int64_t version = connection.Integer("PRAGMA user_version");
  const int64_t bytes = connection.FileBytes();
  if (bytes == 0) return 0;
  if (application != kApplicationId || version < 1)
    Fail("{} is not a hone database: it belongs to another program", path);
  if (version > Count(kSteps)) {
    Fail("database {} has format {}, and this hone reads up to {}; use a newer hone", path, version,
         kSteps.size());
  }
  // SQLite notices missing pages, but not a last page that is cut short.
  if (bytes % connection.Integer("PRAGMA page_size") != 0) Fail("database {} is truncated or damaged", path);
  return version;
}

}  // namespace

std::string PublishedChecksum(sql::Connection& connection) {
  std::string checksum;
  connection.Query("SELECT checksum FROM publication", {},
                   [&](const sql::Row& row) { checksum = row.Text(0); });
  return checksum;
}

void CheckSchema(sql::Connection& connection, sql::Access access) {
  int64_t version = 0;
  connection.Transaction(sql::Access::kRead, [&] { version = ReadVersion(connection); });
  if (access == sql::Access::kRead) {
    if (version == 0) Fail("database {} is empty; `hone tune` fills it", connection.path());
    if (version == Count(kSteps)) return;
    connection.Detach(sql::Storage::kMemory);
    return Migrate(connection, connection.Integer("PRAGMA user_version"));
  }
  if (version >= 2 && !PublishedChecksum(connection).empty())
    Fail(
        "database {0} is a published file, which never changes; name another with --db, and this one with "
        "--base",
        connection.path());
  connection.Transaction(access, [&] {
    if (version = ReadVersion(connection); version < Count(kSteps)) Migrate(connection, version);
    // It only spares a lookup the entry's other trials, so it is no part of the format.
    connection.Script(
        fmt::format("CREATE INDEX IF NOT EXISTS rulings ON trials (context) WHERE {}", kIsRuling));
  });
}

}  // namespace hone

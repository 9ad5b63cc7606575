#include "results/schema.h"

#include <array>
#include <filesystem>
#include <span>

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
)sql"});

// 0 for an empty file.
int64_t ReadVersion(sql::Connection& connection) {
  const std::string& path = connection.path();
  const int64_t application = connection.Integer("PRAGMA application_id");
  const int64_t version = connection.Integer("PRAGMA user_version");
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(path));
  if (bytes == 0) return 0;
  if (application != kApplicationId || version < 1)
    Fail("{} is not a hone database: it belongs to another program", path);
  if (version > Count(kSteps)) {
    Fail("database {} has format {}, and this hone reads up to {}; use a newer hone", path, version,
         kSteps.size());
  }
  // SQLite notices missing pages, but not a last page that is cut short.
  if (bytes < connection.Integer("PRAGMA page_count") * connection.Integer("PRAGMA page_size")) {
    Fail("database {} is truncated or damaged", path);
  }
  return version;
}

}  // namespace

void CheckSchema(sql::Connection& connection, sql::Access access) {
  connection.Transaction(access, [&] {
    const int64_t version = ReadVersion(connection);
    if (version == Count(kSteps)) return;
    if (access == sql::Access::kRead) Fail("database {} is empty; `hone tune` fills it", connection.path());
    for (const char* step : std::span(kSteps).subspan(version)) connection.Script(step);
    connection.Script(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, kSteps.size()));
  });
}

}  // namespace hone

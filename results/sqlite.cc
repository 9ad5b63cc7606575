#include "results/sqlite.h"

#include <sqlite3.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "results/snapshot.h"

namespace hone::sql {
namespace {

using Handle = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

// A tuner's commit is over within this. A lock that outlasts it may last for minutes.
constexpr int kPatienceMs = 100;

constexpr int PrimaryOf(int code) { return code & 0xFF; }

struct Binder {
  sqlite3_stmt* statement;
  int position;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, position); }
  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, position, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, position, value); }
  int operator()(std::string_view value) const {
    return sqlite3_bind_text64(statement, position, value.empty() ? "" : value.data(), value.size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
};

// The file may come from anywhere, so nothing in its schema is run.
void Distrust(sqlite3* handle) {
  for (const int option :
       {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW})
    sqlite3_db_config(handle, option, 0, nullptr);
}

// A database that no other connection sees.
Handle OpenPrivate(Storage storage) {
  sqlite3* opened = nullptr;
  const int code =
      sqlite3_open_v2(storage == Storage::kMemory ? ":memory:" : "", &opened,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_EXRESCODE, nullptr);
  Handle handle(opened, sqlite3_close_v2);
  if (code != SQLITE_OK) throw Error(fmt::format("cannot copy a database: {}", sqlite3_errstr(code)));
  Distrust(opened);
  return handle;
}

// Null if none is open.
sqlite3_file* FileOf(sqlite3* handle) {
  sqlite3_file* file = nullptr;
  if (handle != nullptr)
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return file != nullptr && file->pMethods != nullptr ? file : nullptr;
}

bool IsInWalMode(sqlite3* handle) {
  constexpr int kVersionOffset = 19;
  sqlite3_file* file = FileOf(handle);
  uint8_t version = 0;
  return file != nullptr && file->pMethods->xRead(file, &version, 1, kVersionOffset) == SQLITE_OK &&
         version == 2;
}

// Whether the file is there to be read, and a lock or a log beside it is in the way.
bool IsObstacle(int code) {
  const int primary = PrimaryOf(code);
  return primary == SQLITE_BUSY || primary == SQLITE_PROTOCOL || primary == SQLITE_READONLY ||
         primary == SQLITE_CANTOPEN || code == SQLITE_IOERR_DELETE;
}

}  // namespace

bool IsSqliteFile(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::string start(kMagic.size(), ' ');
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         std::ifstream(path).read(start.data(), std::ssize(start)) && start == kMagic;
}

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Row::Real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text == nullptr ? "" : std::string(text, sqlite3_column_bytes(statement_, column));
}

void Row::Read(std::vector<Value>& values) const {
  values.assign(sqlite3_column_count(statement_), nullptr);
  for (int i = 0; i < std::ssize(values); ++i) {
    const int type = sqlite3_column_type(statement_, i);
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
      values[i] = type == SQLITE_INTEGER ? Value(Integer(i)) : Real(i);
    } else if (type != SQLITE_NULL) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, i));
      values[i] = std::string_view(text, sqlite3_column_bytes(statement_, i));
    }
  }
}

Connection::Connection(std::string path, Access access, int busy_timeout_ms)
    : path_(std::move(path)),
      access_(access),
      busy_timeout_ms_(busy_timeout_ms),
      handle_(nullptr, sqlite3_close_v2) {
  Open(access == Access::kWrite ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
  if (access == Access::kRead) Transaction(access, [] {});
}

void Connection::Open(int flags) {
  if (path_.empty()) Fail("the database's path is empty");
  // An absolute path is never taken for a URI or for ":memory:".
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &handle,
                                   flags | SQLITE_OPEN_EXRESCODE, nullptr);
  statements_.clear();
  handle_.reset(handle);
  Check(code);
  sqlite3_busy_timeout(handle, busy_timeout_ms_);
  Distrust(handle);
}

std::string Connection::Explain(int code) const {
  const int primary = PrimaryOf(code);
  if (primary == SQLITE_NOTADB) return path_ + " is not a hone database: it is not a SQLite file";
  if (primary == SQLITE_CORRUPT) return "database " + path_ + " is truncated or damaged";
  if (primary == SQLITE_BUSY) return "database " + path_ + " is locked by another process";
  std::error_code ignored;
  const std::string journal = std::filesystem::weakly_canonical(path_, ignored).string() + "-journal";
  if (IsObstacle(code) && FileOf(handle_.get()) != nullptr && std::filesystem::exists(journal, ignored)) {
    return fmt::format(
        "database {} has a transaction that a writer left half done in the journal {}; to undo it, run `hone "
        "db verify` as a user who may write to both, and to their folder",
        path_, journal);
  }
  if (IsObstacle(code) && access_ == Access::kRead && IsInWalMode(handle_.get())) {
    return fmt::format(
        "database {} is in WAL mode, and its log may not be written here; `PRAGMA journal_mode = DELETE` "
        "switches it back",
        path_);
  }
  const bool from_system = primary == SQLITE_CANTOPEN || primary == SQLITE_IOERR;
  const int system_code = from_system && handle_ ? sqlite3_system_errno(handle_.get()) : 0;
  return fmt::format("database {}: {}{}", path_, sqlite3_errmsg(handle_.get()),
                     system_code != 0 ? " (" + std::generic_category().message(system_code) + ")" : "");
}

void Connection::Check(int code) const {
  const int primary = PrimaryOf(code);
  if (primary == SQLITE_OK || primary == SQLITE_ROW || primary == SQLITE_DONE) return;
  if (primary == SQLITE_BUSY) throw Locked(Explain(code));
  throw Error(Explain(code));
}

int64_t Connection::FileBytes() const {
  sqlite3_file* file = FileOf(handle_.get());
  HONE_CHECK(file != nullptr);
  sqlite3_int64 bytes = 0;
  Check(file->pMethods->xFileSize(file, &bytes));
  // SQLite calls a file of one byte empty.
  std::error_code ignored;
  return bytes == 0 && std::filesystem::file_size(path_, ignored) == 1 ? 1 : bytes;
}

void Connection::Script(const std::string& statements) {
  Check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

void Connection::Run(std::string_view statement, std::span<const Value> parameters,
                     const std::function<void(const Row&)>& on_row) {
  auto found = statements_.find(statement);
  if (found == statements_.end()) {
    sqlite3_stmt* made = nullptr;
    Check(sqlite3_prepare_v2(handle_.get(), statement.data(), static_cast<int>(statement.size()), &made,
                             nullptr));
    found = statements_.try_emplace(std::string(statement), made, sqlite3_finalize).first;
  }
  auto running = statements_.extract(found);
  sqlite3_stmt* prepared = running.mapped().get();
  int position = 0;
  for (const Value& parameter : parameters) Check(std::visit(Binder{prepared, ++position}, parameter));
  int code = SQLITE_OK;
  while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (on_row) on_row(Row(prepared));
  }
  Check(code);
  sqlite3_reset(prepared);
  statements_.insert(std::move(running));
}

void Connection::Detach(Storage storage) {
  Handle copy = OpenPrivate(storage);
  Transaction(Access::kRead, [&] {
    sqlite3_backup* backup = sqlite3_backup_init(copy.get(), "main", handle_.get(), "main");
    const int code = backup != nullptr ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy.get());
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE)
      throw Error(fmt::format("cannot copy database {}: {}", path_, sqlite3_errstr(code)));
  });
  statements_.clear();
  handle_ = std::move(copy);
}

// Takes the lock at once, and not at the first query, so that a failure can still be worked around.
int Connection::TryToBeginReading() {
  sqlite3_busy_timeout(handle_.get(), std::min(kPatienceMs, busy_timeout_ms_));
  const int code = sqlite3_exec(handle_.get(), "BEGIN; PRAGMA schema_version", nullptr, nullptr, nullptr);
  sqlite3_busy_timeout(handle_.get(), busy_timeout_ms_);
  return code;
}

bool Connection::SwitchToSnapshot(int code) {
  sqlite3_file* file = FileOf(handle_.get());
  if (file == nullptr) return false;
  std::optional<std::vector<uint8_t>> snapshot =
      ReadSnapshot(*file, sqlite3_db_filename(handle_.get(), "main"));
  if (!snapshot) return false;
  obstacle_ = Explain(code);
  statements_.clear();
  handle_ = OpenPrivate(Storage::kMemory);
  snapshot_ = std::move(*snapshot);
  Check(sqlite3_deserialize(handle_.get(), "main", snapshot_.data(), std::ssize(snapshot_),
                            std::ssize(snapshot_), SQLITE_DESERIALIZE_READONLY));
  return true;
}

void Connection::BeginReading() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(busy_timeout_ms_);
  int code = TryToBeginReading();
  if (code == SQLITE_READONLY_ROLLBACK) {
    Open(SQLITE_OPEN_READWRITE);
    code = TryToBeginReading();
  }
  // A snapshot fails if a commit comes in between, and then the lock may be free.
  while (IsObstacle(code)) {
    const bool switched = SwitchToSnapshot(code);
    const bool may_pass = PrimaryOf(code) == SQLITE_BUSY && std::chrono::steady_clock::now() < deadline;
    if (!switched && !may_pass) break;
    RollBack();
    code = TryToBeginReading();
    if (switched) break;
  }
  Check(code);
}

void Connection::RollBack() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

int64_t Connection::Integer(std::string_view statement, std::initializer_list<Value> parameters) {
  int64_t value = 0;
  Query(statement, parameters, [&](const Row& row) { value = row.Integer(0); });
  return value;
}

void Connection::Transaction(Access access, const std::function<void()>& body) {
  if (sqlite3_get_autocommit(handle_.get()) == 0) return body();
  try {
    if (access == Access::kWrite) {
      Query("BEGIN IMMEDIATE", {});
    } else if (access_ == Access::kWrite) {
      Query("BEGIN", {});
    } else {
      BeginReading();
    }
    body();
    Query("COMMIT", {});
  } catch (...) {
    RollBack();
    throw;
  }
}

}  // namespace hone::sql

#include "results/sqlite.h"

#include <sqlite3.h>

#include <filesystem>
#include <system_error>

namespace hone::sql {
namespace {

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

}  // namespace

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
    : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  if (access == Access::kWrite) {
    Open(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, busy_timeout_ms);
    return;
  }
  Open(SQLITE_OPEN_READONLY, busy_timeout_ms);
  const int code = sqlite3_exec(handle_.get(), "PRAGMA schema_version", nullptr, nullptr, nullptr);
  code == SQLITE_READONLY_ROLLBACK ? Open(SQLITE_OPEN_READWRITE, busy_timeout_ms) : Check(code);
}

void Connection::Open(int flags, int busy_timeout_ms) {
  if (path_.empty()) Fail("the database's path is empty");
  // An absolute path is never taken for a URI or for ":memory:".
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(std::filesystem::absolute(path_).c_str(), &handle,
                                   flags | SQLITE_OPEN_EXRESCODE, nullptr);
  handle_.reset(handle);
  Check(code);
  sqlite3_busy_timeout(handle, busy_timeout_ms);
  Distrust(handle);
}

void Connection::Check(int code) const {
  const int primary = code & 0xFF;
  if (primary == SQLITE_OK || primary == SQLITE_ROW || primary == SQLITE_DONE) return;
  if (primary == SQLITE_NOTADB) throw Error(path_ + " is not a hone database: it is not a SQLite file");
  if (primary == SQLITE_CORRUPT) throw Error("database " + path_ + " is truncated or damaged");
  if (primary == SQLITE_BUSY) throw Error("database " + path_ + " is locked by another process");
  const bool from_system = primary == SQLITE_CANTOPEN || primary == SQLITE_IOERR;
  const int system_code = from_system && handle_ ? sqlite3_system_errno(handle_.get()) : 0;
  throw Error(fmt::format("database {}: {}{}", path_, sqlite3_errmsg(handle_.get()),
                          system_code != 0 ? " (" + std::generic_category().message(system_code) + ")" : ""));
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

void Connection::Detach() {
  sqlite3* copy = nullptr;
  const int opened =
      sqlite3_open_v2(":memory:", &copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_EXRESCODE, nullptr);
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> owner(copy, sqlite3_close_v2);
  Check(opened);
  Distrust(copy);

  sqlite3_backup* backup = sqlite3_backup_init(copy, "main", handle_.get(), "main");
  Check(backup == nullptr ? sqlite3_errcode(copy) : SQLITE_OK);
  const int copied = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  Check(copied);
  statements_.clear();
  handle_ = std::move(owner);
}

int64_t Connection::Integer(std::string_view statement, std::initializer_list<Value> parameters) {
  int64_t value = 0;
  Query(statement, parameters, [&](const Row& row) { value = row.Integer(0); });
  return value;
}

void Connection::Transaction(Access access, const std::function<void()>& body) {
  if (sqlite3_get_autocommit(handle_.get()) == 0) return body();
  Query(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN", {});
  try {
    body();
    Query("COMMIT", {});
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace hone::sql

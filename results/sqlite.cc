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

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Row::Real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text == nullptr ? "" : std::string(text, sqlite3_column_bytes(statement_, column));
}

Connection::Connection(std::string path, Access access, int busy_timeout_ms)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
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
  // The file may come from anywhere, so nothing in its schema is run.
  for (const int option :
       {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW}) {
    sqlite3_db_config(handle, option, 0, nullptr);
  }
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

void Connection::Query(std::string_view statement, std::initializer_list<Value> parameters,
                       const std::function<void(const Row&)>& on_row) {
  sqlite3_stmt* prepared = nullptr;
  Check(sqlite3_prepare_v2(handle_.get(), statement.data(), static_cast<int>(statement.size()), &prepared,
                           nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int position = 0;
  for (const Value& parameter : parameters) Check(std::visit(Binder{prepared, ++position}, parameter));
  int code = SQLITE_OK;
  while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (on_row) on_row(Row(prepared));
  }
  Check(code);
}

int64_t Connection::Integer(std::string_view statement, std::initializer_list<Value> parameters) {
  int64_t value = 0;
  Query(statement, parameters, [&](const Row& row) { value = row.Integer(0); });
  return value;
}

void Connection::Transaction(Access access, const std::function<void()>& body) {
  Script(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
  try {
    body();
    Script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace hone::sql

// A thin owner of SQLite's handles. Every failure is an Error that names the file.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "search_spaces/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::sql {

// The database, not the work that used it, has failed.
class Error : public hone::Error {
 public:
  using hone::Error::Error;
};

// Another process holds it.
class Locked : public Error {
 public:
  using Error::Error;
};

// SQLite's own files beside a database have its name, with one of these added.
inline constexpr auto kLogEndings = std::to_array<std::string_view>({"-journal", "-wal", "-shm"});

// By its first bytes.
bool IsSqliteFile(const std::string& path);

using Value = std::variant<std::nullptr_t, int64_t, double, std::string_view>;

// The current row of a query. NULL reads as 0 or "".
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;
  double Real(int column) const;
  std::string Text(int column) const;
  // Every column. Text lasts until the next row.
  void Read(std::vector<Value>& values) const;

 private:
  sqlite3_stmt* statement_;
};

enum class Access : uint8_t { kRead, kWrite };
enum class Storage : uint8_t { kMemory, kTemporaryFile };

// For one thread at a time.
class Connection {
 public:
  // kWrite creates a missing file. kRead changes nothing, except that it undoes a transaction which a
  // killed writer left half done, if it is allowed to. Where it cannot begin a transaction, because of a lock
  // or of a log that it may not write, it goes on with a snapshot of the last commit.
  Connection(std::string path, Access access, int busy_timeout_ms);

  const std::string& path() const { return path_; }
  // Why a snapshot is read; empty if the file itself is.
  const std::string& obstacle() const { return obstacle_; }
  // Of what is open, even if `path` has been replaced since. A write-ahead log does not count.
  int64_t FileBytes() const;

  // Any number of statements, with no parameters.
  void Script(const std::string& statements);
  // One statement. Values only ever enter as bound parameters.
  void Query(std::string_view statement, std::initializer_list<Value> parameters,
             const std::function<void(const Row&)>& on_row = {}) {
    Run(statement, {parameters.begin(), parameters.size()}, on_row);
  }
  void Run(std::string_view statement, std::span<const Value> parameters,
           const std::function<void(const Row&)>& on_row = {});
  // The first column of the last row; 0 if there is none.
  int64_t Integer(std::string_view statement, std::initializer_list<Value> parameters = {});

  // Commits if `body` returns, and rolls back if it throws. kWrite takes the write lock at the start,
  // since a transaction that upgrades ignores the busy timeout. Inside another it is part of that.
  void Transaction(Access access, const std::function<void()>& body);

  // Goes on with a copy, and so holds up no writer.
  void Detach(Storage storage);

 private:
  void Open(int flags);
  void BeginReading();
  int TryToBeginReading();
  bool SwitchToSnapshot(int code);
  void RollBack();
  std::string Explain(int code) const;
  void Check(int code) const;

  std::string path_;
  Access access_;
  int busy_timeout_ms_;
  std::string obstacle_;
  std::vector<uint8_t> snapshot_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  // Those not running now. Preparing one takes longer than most queries.
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>, std::less<>> statements_;
};

}  // namespace hone::sql

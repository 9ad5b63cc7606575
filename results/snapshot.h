// Reads a SQLite file with no lock, for a reader that cannot get one.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hone::sql {

// A snapshot is held in the memory of a production process, and reading this much takes about half a second.
inline constexpr int64_t kMaxSnapshotBytes = int64_t{512} << 20;

// The file as its last committed transaction left it, in rollback mode: what a journal beside `path` undoes
// is undone, and what a write-ahead log has committed is added. Nothing if a transaction began or ended
// meanwhile, if a log cannot be read, or if any of them is too large.
//
// `file` is SQLite's own handle, since closing another would drop every lock that this process has on it.
std::optional<std::vector<uint8_t>> ReadSnapshot(sqlite3_file& file, const std::string& path);

}  // namespace hone::sql

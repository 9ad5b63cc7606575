// The schedule database. It uses SQLite's rollback journal and never WAL, so it is one file, works on
// network file systems, and can be read from a read-only folder.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/records.h"
#include "results/sqlite.h"
#include "search_spaces/target.h"
#include "search_spaces/workload.h"

namespace hone {

// The four identities under which results are kept. It refers to its arguments.
struct Context {
  const Workload& workload;
  const Target& target;  // gives the hardware and the timing method
  std::string_view compiler;
};

// Every method throws Error, and a write that throws leaves the file as it was. For one thread at a time.
class Database {
 public:
  // Reading refuses a missing or empty file; writing creates it. Both refuse a foreign, damaged or newer one.
  Database(const std::string& path, sql::Access access);

  // Writes these together. `job`, if it has a name, is saved with them.
  void Record(const Context& context, std::span<const Trial> trials, const Job& job = {});
  // The champion until now stays in the history. Its time must be valid.
  void Crown(const Context& context, const Champion& champion);
  void SaveJob(const Job& job);

  // Oldest first.
  std::vector<Trial> Trials(const Context& context);
  // Under any compiler build, the latest first; at most `limit`.
  std::vector<Champion> ChampionHistory(const Context& context, int64_t limit);
  // The latest for the context's own compiler build, or else the latest for any.
  std::optional<Champion> CurrentChampion(const Context& context);
  // The points of the champions of the same kernel with other sizes, or on other hardware, the most alike
  // first; at most `limit`.
  std::vector<Point> NearbyPoints(const Context& context, size_t limit);
  // The latest champion of each workload, hardware and timing method.
  std::vector<Entry> Entries();
  // A job that is not stored has spent nothing.
  Job FindJob(const std::string& name);

 private:
  int64_t Intern(const Context& context);
  void WriteJob(const Job& job);
  std::vector<Champion> Champions(const Context& context, std::string_view preferred_compiler, int64_t limit);

  sql::Connection connection_;
};

}  // namespace hone

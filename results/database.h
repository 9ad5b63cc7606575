// The schedule database. It uses SQLite's rollback journal and never turns WAL on, so it is one file, works
// on network file systems, and can be read from a read-only folder.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "results/sqlite.h"
#include "results/standing.h"
#include "search_spaces/target.h"
#include "search_spaces/workload.h"

namespace hone {

// The four identities under which results are kept. It refers to its arguments.
struct Context {
  const Workload& workload;
  const Target& target;  // gives the hardware and the timing method
  std::string_view compiler;
};

Key KeyOf(const Workload& workload, const Target& target);

// Every method throws Error, and a write that throws leaves the file as it was. For one thread at a time.
class Database {
 public:
  // Reading refuses a missing or empty file; writing creates it, and refuses a published one. Both refuse a
  // foreign, damaged or newer one.
  Database(const std::string& path, sql::Access access);

  sql::Connection& connection() { return connection_; }

  // Writes these together. `job`, if it has a name, is saved with them.
  void Record(const Context& context, std::span<const Trial> trials, const Job& job = {});
  // The champion until now stays in the history. Its time must be valid. A convicted schedule is acquitted if
  // it has passed a trial since.
  void Crown(const Context& context, const Champion& champion);
  void SaveJob(const Job& job);
  // It comes after the entry's other marks, whatever its time says.
  void AddMark(const Key& key, const Mark& mark);
  void AddShard(const Shard& shard);

  // Oldest first.
  std::vector<Trial> Trials(const Key& key, std::string_view compiler);
  std::vector<Trial> Trials(const Context& context) {
    return Trials(KeyOf(context.workload, context.target), context.compiler);
  }
  // The latest of each outcome and phase from `since` on, and how many there were.
  std::vector<std::pair<Measurement, int64_t>> Failures(const Key& key, double since);
  std::vector<Mark> Marks(const Key& key);
  // Those of the key's workload, on any hardware.
  std::vector<Ruling> Rulings(const Key& key);
  Standing StandingOf(const Key& key) { return Standing(Marks(key), Rulings(key)); }
  // Under any compiler build, allowed or not, the latest first; at most `limit` of each build.
  std::vector<Champion> ChampionHistory(const Key& key, int64_t limit = INT64_MAX);
  // The one that counts, by `standing` or by this database's own.
  std::optional<Champion> CurrentChampion(const Key& key, std::string_view compiler,
                                          const Standing& standing);
  std::optional<Champion> CurrentChampion(const Context& context);

  // The entries of the same kernel and types with other sizes, the nearest first; at most `limit`.
  std::vector<Key> NearestShapes(const Workload& workload, const Key& key, size_t limit);
  // The entries of the same workload on the same kind of device, the most alike first.
  std::vector<Key> OtherHardware(const Key& key, const Target& target);

  // Of every entry.
  std::vector<Key> Keys();
  // With no champion yet.
  Entry Describe(const Key& key);
  // Every entry that has a champion that counts, or with `unfinished` any that has a trial; ordered by their
  // text.
  std::vector<Entry> Entries(bool unfinished = false);
  // Nothing if its source is not stored, as in a published file or for a problem file.
  std::optional<WorkloadSpec> FindWorkload(const std::string& id);
  // A job that is not stored has spent nothing.
  Job FindJob(const std::string& name);
  // Those that belong with a stored shard, and are not stored.
  std::vector<Shard> MissingShards();

 private:
  int64_t Intern(const Context& context);
  void WriteJob(const Job& job);
  void WriteTrial(int64_t context, const Trial& trial);
  void AcquitIfRetried(const Context& context, Champion champion);

  sql::Connection connection_;
};

double UnixSeconds();

}  // namespace hone

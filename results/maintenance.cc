#include "results/maintenance.h"

#include <algorithm>
#include <map>

#include "results/destination.h"
#include "results/files.h"
#include "results/schema.h"
#include "results/transfer.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using sql::Access;

// Where a Table's rows have what is left out, or what tells champions apart.
constexpr size_t kWorkloadText = 1;
constexpr size_t kWorkloadSource = 2;
constexpr size_t kCompiler = 3;
constexpr size_t kChampionConfirmedAt = 4;
constexpr size_t kChampionObjectHash = 5;
constexpr size_t kTrialDetail = 10;

std::string TextAt(const Values& values, size_t column) {
  return std::string(std::get<std::string_view>(values[column]));
}

// Of a row from the contexts on.
Key KeyAt(const Values& values) { return {TextAt(values, 0), TextAt(values, 1), TextAt(values, 2)}; }

std::string WithoutFolders(const std::string& workload) {
  std::vector<std::string> words = SplitWords(workload);
  if (!words.empty()) words[0] = std::filesystem::path(words[0]).filename();
  std::ranges::transform(words, words.begin(), QuoteWord);
  return Join(words, " ");
}

// What is published of one database.
class Excerpt {
 public:
  // It starts with the rulings.
  explicit Excerpt(Database& database) : database_(database) {
    const auto note = [&](Table table, const Values& values) {
      if (table == Table::kTrials) AddContext(KeyAt(values), TextAt(values, kCompiler));
    };
    ForEachRow(database, note, Extent::kStanding);
  }

  void AddChampion(const Key& key, const Champion& champion) {
    AddContext(key, champion.compiler);
    champions_[key] = champion;
  }
  void AddMarks() { with_marks_ = true; }

  const std::map<Key, Champion>& champions() const { return champions_; }

  void CopyTo(const AddRow& add) const {
    const auto add_if_published = [&](Table table, Values& values) {
      if (!Has(table, values)) return;
      std::string text;
      if (table == Table::kWorkloads) {
        text = WithoutFolders(TextAt(values, kWorkloadText));
        values[kWorkloadText] = text;
        values[kWorkloadSource] = "";
      }
      if (table == Table::kTrials) values[kTrialDetail] = "";
      // A champion's samples, a mark's reason, or a trial's job.
      if (table >= Table::kChampions) values.back() = "";
      add(table, values);
    };
    ForEachRow(database_, add_if_published, Extent::kStanding);
  }

 private:
  void AddContext(const Key& key, const std::string& compiler) {
    named_.insert({key.workload, key.hardware});
    contexts_.emplace(key, compiler);
  }

  bool Has(Table table, const Values& values) const {
    switch (table) {
      case Table::kWorkloads:
      case Table::kHardware:
        return named_.contains(TextAt(values, 0));
      case Table::kContexts:
        return contexts_.contains({KeyAt(values), TextAt(values, kCompiler)});
      case Table::kChampions: {
        const auto found = champions_.find(KeyAt(values));
        return found != champions_.end() && found->second.compiler == TextAt(values, kCompiler) &&
               values[kChampionConfirmedAt] == sql::Value(found->second.confirmed_at) &&
               TextAt(values, kChampionObjectHash) == found->second.object_hash;
      }
      case Table::kMarks:
        return with_marks_;
      default:
        return table == Table::kTrials;
    }
  }

  Database& database_;
  std::set<std::string> named_;  // workloads and hardware
  std::set<std::pair<Key, std::string>> contexts_;
  std::map<Key, Champion> champions_;
  bool with_marks_ = false;
};

std::optional<Database> OpenPublished(const std::string& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  Database old(path, Access::kRead);
  if (PublishedChecksum(old.connection()).empty())
    Fail("{} is a working database; publish replaces only a published file", path);
  return old;
}

// What `old` has for the entry and `fresh` lacks, or "". Nothing is lost that a later mark or ruling sets
// aside.
std::string_view LossOf(const Key& key, Database& old, Database& fresh) {
  std::vector<Mark> marks = old.Marks(key);
  const Standing before(marks);
  std::ranges::move(fresh.Marks(key), std::back_inserter(marks));
  const Standing together(marks, fresh.Rulings(key));
  const Standing after = fresh.StandingOf(key);

  if (before.pin() && together.Pins(before.pin()->schedule) && !after.Pins(before.pin()->schedule))
    return "a pin";
  for (const Mark& ban : before.bans()) {
    if (together.Bans(ban.schedule) && !after.Bans(ban.schedule)) return "a ban";
  }
  return old.CurrentChampion(key, "", together) && !fresh.CurrentChampion(key, "", after) ? "an entry" : "";
}

void RefuseLosses(Database& old, Database& fresh) {
  // A schedule can be banned for an entry that has nothing else.
  old.connection().Query(
      "SELECT workload, hardware, timing FROM contexts UNION SELECT workload, hardware, timing FROM marks",
      {}, [&](const sql::Row& row) {
        const Key key{row.Text(0), row.Text(1), row.Text(2)};
        const std::string_view loss = LossOf(key, old, fresh);
        if (loss.empty()) return;
        const Entry entry = old.Describe(key);
        const std::string name =
            entry.workload.empty() ? "workload " + key.workload : entry.workload + " on " + entry.target;
        Fail("{} has {} for {} that the new file would lack; merge it in, or use --force",
             old.connection().path(), loss, name);
      });
}

// Returns the number of champions.
int64_t CopyPublished(Database& fresh, Database& database, std::optional<Database>& old) {
  Excerpt excerpt(database);
  Import(fresh, [&](const AddRow& add) {
    add(Table::kSources, {"", ""});
    if (old) Excerpt(*old).CopyTo(add);
    for (const Key& key : database.Keys()) {
      std::vector<Ruling> rulings = database.Rulings(key);
      std::ranges::move(fresh.Rulings(key), std::back_inserter(rulings));
      const Standing standing(database.Marks(key), rulings);
      if (const std::optional<Champion> champion = database.CurrentChampion(key, "", standing))
        excerpt.AddChampion(key, *champion);
    }
    excerpt.AddMarks();
    excerpt.CopyTo(add);
  });
  return std::ssize(excerpt.champions());
}

}  // namespace

Publication Publish(Database& database, const std::string& path, bool force) {
  sql::Connection& connection = database.connection();
  Publication publication;
  const auto write = [&](const std::string& temporary) {
    // With every champion set aside there is still something to publish: that production must not use them.
    if (connection.Integer("SELECT EXISTS (SELECT * FROM champions)") == 0)
      Fail("database {} has no champion to publish", connection.path());
    std::optional<Database> old = OpenPublished(path);
    Database fresh(temporary, Access::kWrite);
    fresh.connection().Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    publication.entries = CopyPublished(fresh, database, old);
    if (old && !force) fresh.connection().Transaction(Access::kRead, [&] { RefuseLosses(*old, fresh); });
    publication.checksum = Checksum(fresh);
    fresh.connection().Query("INSERT INTO publication VALUES (?)", {publication.checksum});
    fresh.connection().Script("VACUUM");
    // SQLite would apply a log of the old file to the new one.
    old.reset();
    for (const std::string_view ending : sql::kLogEndings)
      std::filesystem::remove(Locate(path).path.concat(ending));
  };
  connection.Transaction(Access::kRead, [&] { ReplaceFile(path, write, /*read_only=*/true); });
  return publication;
}

Pruned Prune(Database& database, double before, int64_t kept_schedules) {
  sql::Connection& connection = database.connection();
  Pruned pruned;
  connection.Transaction(Access::kWrite, [&] {
    connection.Query(fmt::format("DELETE FROM trials WHERE made_at < ? AND NOT {}", kIsRuling), {before});
    pruned.trials = connection.Integer("SELECT changes()");
    for (const Entry& entry : database.Entries(/*unfinished=*/true)) {
      const auto& [workload, hardware, timing] = entry.key;
      const Standing standing = database.StandingOf(entry.key);
      std::set<std::string> seen;
      for (const Champion& champion : database.ChampionHistory(entry.key)) {
        const bool recent = !standing.Convicts(champion, "") &&
                            seen.insert(champion.candidate.schedule).second &&
                            std::ssize(seen) <= kept_schedules;
        if (recent || champion.confirmed_at >= before || champion.confirmed_at == entry.champion.confirmed_at)
          continue;
        connection.Query(
            "DELETE FROM champions WHERE confirmed_at = ? AND context = "
            "(SELECT id FROM contexts WHERE workload = ? AND hardware = ? AND timing = ? AND compiler = ?)",
            {champion.confirmed_at, workload, hardware, timing, champion.compiler});
        ++pruned.champions;
      }
    }
  });
  connection.Script("VACUUM");
  return pruned;
}

}  // namespace hone

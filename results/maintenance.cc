#include "results/maintenance.h"

#include <algorithm>
#include <map>

#include "results/files.h"
#include "results/schema.h"
#include "results/transfer.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using sql::Access;

std::string WithoutFolders(const std::string& workload) {
  std::vector<std::string> words = SplitWords(workload);
  if (!words.empty()) words[0] = std::filesystem::path(words[0]).filename();
  std::ranges::transform(words, words.begin(), QuoteWord);
  return Join(words, " ");
}

void CheckReplaceable(const std::string& path, const std::map<Key, Champion>& champions, bool force) {
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return;
  Database old(path, Access::kRead);
  if (PublishedChecksum(old.connection()).empty())
    Fail("{} is a working database; publish replaces only a published file", path);
  for (const Entry& entry : force ? std::vector<Entry>() : old.Entries()) {
    if (!champions.contains(entry.key))
      Fail("{} has an entry for {} on {} that the new file would lack; merge it in, or use --force", path,
           entry.workload, entry.target);
  }
}

// Whether the row is published, and in what form. `text` holds what it is changed to.
bool Trim(Table table, Values& values, const std::map<Key, Champion>& champions,
          const std::set<std::string>& named, std::string& text) {
  const auto at = [&](size_t column) { return std::string(std::get<std::string_view>(values[column])); };
  if (table == Table::kSources) return false;
  if (table == Table::kWorkloads) {
    values[1] = text = WithoutFolders(at(1));
    values[2] = "";
  }
  if (table < Table::kContexts) return named.contains(at(0));
  if (table == Table::kMarks) {
    values.back() = "";
    return true;
  }
  const auto found = champions.find({at(0), at(1), at(2)});
  if (found == champions.end() || found->second.compiler != at(3)) return false;
  if (table == Table::kContexts) return true;
  values.back() = "";  // the samples
  return values[4] == sql::Value(found->second.confirmed_at) && at(5) == found->second.object_hash;
}

}  // namespace

Publication Publish(Database& database, const std::string& path, bool force) {
  Publication publication;
  const auto write = [&](const std::string& temporary) {
    std::map<Key, Champion> champions;
    std::set<std::string> named;
    for (Entry& entry : database.Entries()) {
      named.insert({entry.key.workload, entry.key.hardware});
      champions[entry.key] = std::move(entry.champion);
    }
    if (champions.empty()) Fail("database {} has no champion to publish", database.connection().path());
    CheckReplaceable(path, champions, force);

    Database published(temporary, Access::kWrite);
    published.connection().Script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    Import(published, [&](const AddRow& add) {
      add(Table::kSources, {"", ""});
      std::string text;
      const auto add_trimmed = [&](Table table, Values& values) {
        if (Trim(table, values, champions, named, text)) add(table, values);
      };
      ForEachRow(database, add_trimmed, Table::kMarks);
    });
    publication = {std::ssize(champions), Checksum(published)};
    published.connection().Query("INSERT INTO publication VALUES (?)", {publication.checksum});
    published.connection().Script("VACUUM");
  };
  database.connection().Transaction(Access::kRead, [&] { ReplaceFile(path, write, /*read_only=*/true); });
  return publication;
}

Pruned Prune(Database& database, double before, int64_t kept_schedules) {
  sql::Connection& connection = database.connection();
  Pruned pruned;
  connection.Transaction(Access::kWrite, [&] {
    connection.Query("DELETE FROM trials WHERE made_at < ?", {before});
    pruned.trials = connection.Integer("SELECT changes()");
    for (const Entry& entry : database.Entries(/*unfinished=*/true)) {
      const auto& [workload, hardware, timing] = entry.key;
      std::set<std::string> seen;
      for (const Champion& champion : database.ChampionHistory(entry.key)) {
        const bool recent =
            seen.insert(champion.candidate.schedule).second && std::ssize(seen) <= kept_schedules;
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

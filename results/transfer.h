// A database as a stream of rows that name each other by their identities, not by numbers. Equal contents
// give equal streams. Merging, publishing, dumping and checksums are all built on it.
#pragma once

#include <iosfwd>
#include <set>

#include "results/database.h"
#include "results/files.h"

namespace hone {

// Rows refer only to those of earlier tables.
enum class Table : uint8_t {
  kSources,
  kWorkloads,
  kHardware,
  kContexts,
  kChampions,
  kMarks,
  kTrials,
  kJobs,
  kShards,
  kRuns,
  kAcceptances
};

using Values = std::vector<sql::Value>;

enum class Extent : uint8_t {
  kEverything,
  kStanding,  // what decides the champions that count: the tables up to the marks, and the trials that are
              // rulings
};

// Visits the rows in one read transaction. Values last only for the call.
void ForEachRow(Database& database, const std::function<void(Table, Values&)>& visit,
                Extent extent = Extent::kEverything);

// Adds rows, all or none. One that is there already changes nothing, and the order of imports does not
// matter.
using AddRow = std::function<void(Table, const Values&)>;
void Import(Database& database, const std::function<void(const AddRow&)>& produce);

// A missing or damaged input throws Error, and nothing changes.
void Merge(const std::vector<std::string>& inputs, Database& database);
// Merges just these entries' champions, marks and rulings.
void CopyEntries(Database& from, const std::set<Key>& keys, Database& to);

// One line of JSON for each row.
void Dump(Database& database, const Sink& sink);
// Merges such lines. Errors name `name` and the line.
void Load(std::istream& in, const std::string& name, Database& database);

// Of everything that Dump writes.
std::string Checksum(Database& database);
// Throws Error if the file is damaged, or is a published one whose checksum differs.
void Verify(Database& database);

}  // namespace hone

#include "results/transfer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/JSON.h>

#include <filesystem>
#include <istream>
#include <nlohmann/json.hpp>

#include "results/neighbours.h"
#include "results/schema.h"
#include "search_spaces/text.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;
using sql::Access;

struct TableForm {
  std::string_view name;
  std::string_view columns;
  std::string_view source;  // with its order
  std::string_view insertion;
};

#define HONE_CONTEXT \
  "(SELECT id FROM contexts WHERE workload = ?1 AND hardware = ?2 AND timing = ?3 AND compiler = ?4)"

// Where two rows have one identity, a rule that ignores their order picks one.
// clang-format off
constexpr auto kForms = std::to_array<TableForm>({
    {"source", "hash,text", "sources ORDER BY 1", "INSERT OR IGNORE INTO sources VALUES (?, ?)"},
    {"workload", "id,text,source,kernel,settings,family", "workloads ORDER BY 1",
     "INSERT INTO workloads VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET (text, source, kernel, settings, family) = "
     "(?2, ?3, ?4, ?5, ?6) WHERE (?3 = '', ?2, ?3) < (source = '', text, source)"},
    {"hardware", "id,description", "hardware ORDER BY 1", "INSERT OR IGNORE INTO hardware VALUES (?, ?)"},
    {"context", "workload,hardware,timing,compiler,target", "contexts ORDER BY 1, 2, 3, 4",
     "INSERT INTO contexts VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET target = ?5 WHERE ?5 < target"},
    {"champion", "workload,hardware,timing,compiler,confirmed_at,object_hash,schedule,point,time_ns,default_ns,"
     "operations,bytes,peak_operations_per_ns,peak_bytes_per_ns,samples_ns",
     "contexts x CROSS JOIN champions ON context = x.id ORDER BY 1, 2, 3, 4, 5, 6",
     "INSERT INTO champions VALUES (NULL, " HONE_CONTEXT ", ?7, ?8, ?6, ?9, ?10, ?15, ?5, ?11, ?12, ?13, ?14) "
     "ON CONFLICT DO UPDATE SET samples_ns = ?15 WHERE ?15 > samples_ns"},
    {"mark", "workload,hardware,timing,made_at,kind,schedule,reason", "marks ORDER BY 1, 2, 3, 4, 5, 6",
     "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET reason = ?7 WHERE ?7 > reason"},
    {"trial", "workload,hardware,timing,compiler,made_at,schedule,point,object_hash,outcome,phase,detail,time_ns,samples,job",
     "contexts x CROSS JOIN trials ON context = x.id ORDER BY 1, 2, 3, 4, 5, 6",
     "INSERT INTO trials VALUES ((SELECT id FROM trials WHERE context = " HONE_CONTEXT " AND made_at = ?5 AND schedule = ?6), "
     HONE_CONTEXT ", ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?5) ON CONFLICT (id) DO UPDATE SET "
     "(detail, time_ns, job) = (max(detail, ?11), min(time_ns, ?12), max(job, ?14)) "
     "WHERE ?11 > detail OR ?12 < time_ns OR ?14 > job"},
    {"job", "name,spent_seconds,finished", "jobs ORDER BY 1",
     "INSERT INTO jobs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET spent_seconds = max(spent_seconds, ?2), finished = max(finished, ?3)"},
    {"shard", "suite,hardware,count,number", "shards ORDER BY 1, 2, 3, 4", "INSERT OR IGNORE INTO shards VALUES (?, ?, ?, ?)"},
    {"run", "branch,machine,model,committed_at,recorded_at,commit_id,digest,times_ns,labels", "runs ORDER BY 1, 6, 7",
     "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET (machine, model, committed_at, recorded_at) = "
     "(?2, ?3, ?4, ?5) WHERE (?5, ?4, ?2, ?3) < (recorded_at, committed_at, machine, model)"},
    {"acceptance", "branch,machine,benchmark,made_at,since,tied,reason", "acceptances ORDER BY 1, 2, 3, 4",
     "INSERT OR IGNORE INTO acceptances VALUES (?, ?, ?, ?, ?, ?, ?)"},
});
// clang-format on

const TableForm& FormOf(Table table) { return kForms[static_cast<size_t>(table)]; }

std::string TextOf(const sql::Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? std::string(*text) : "";
}

// Text that is not UTF-8 has no JSON string, so it is written as its bytes.
Json ToJson(const sql::Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  if (text != nullptr && !llvm::json::isUTF8(*text)) return std::vector<uint8_t>(text->begin(), text->end());
  return std::visit([](const auto& plain) { return Json(plain); }, value);
}

sql::Value FromJson(Json& json) {
  if (json.is_array()) {
    const auto bytes = json.get<std::vector<uint8_t>>();
    json = std::string(bytes.begin(), bytes.end());
  }
  if (json.is_null()) return nullptr;
  if (json.is_string()) return json.get_ref<const std::string&>();
  return json.is_number_integer() ? sql::Value(json.get<int64_t>()) : json.get<double>();
}

std::string Line(Table table, const Values& values) {
  Json json = {{"row", FormOf(table).name}};
  const std::vector<std::string> columns = Split(FormOf(table).columns, ',');
  for (size_t i = 0; i < values.size(); ++i) json[columns[i]] = ToJson(values[i]);
  return json.dump() + "\n";
}

}  // namespace

void ForEachRow(Database& database, const std::function<void(Table, Values&)>& visit, Extent extent) {
  sql::Connection& connection = database.connection();
  const Table last = extent == Extent::kStanding ? Table::kTrials : Table::kAcceptances;
  connection.Transaction(Access::kRead, [&] {
    Values values;
    for (size_t number = 0; number <= static_cast<size_t>(last); ++number) {
      const auto table = static_cast<Table>(number);
      std::string query = fmt::format("SELECT {} FROM {}", FormOf(table).columns, FormOf(table).source);
      if (extent == Extent::kStanding && table == Table::kTrials)
        query.insert(query.rfind("ORDER BY"), fmt::format("WHERE {} ", kIsRuling));
      connection.Query(query, {}, [&](const sql::Row& row) {
        row.Read(values);
        visit(table, values);
      });
    }
  });
}

void Import(Database& database, const std::function<void(const AddRow&)>& produce) {
  sql::Connection& connection = database.connection();
  // Rows come in the order of hashes, and so land all over the indexes.
  connection.Script("PRAGMA cache_size = -65536; PRAGMA foreign_keys = ON");
  connection.Transaction(Access::kWrite, [&] {
    Key indexed;
    produce([&](Table table, const Values& values) {
      connection.Run(FormOf(table).insertion, values);
      if (table != Table::kChampions) return;
      const Key key{TextOf(values[0]), TextOf(values[1]), TextOf(values[2])};
      if (key != std::exchange(indexed, key)) IndexEntry(connection, key);
    });
  });
}

void Merge(const std::vector<std::string>& inputs, Database& database) {
  Import(database, [&](const AddRow& add) {
    for (const std::string& path : inputs) {
      std::error_code ignored;
      if (std::filesystem::equivalent(path, database.connection().path(), ignored)) continue;
      Database input(path, Access::kRead);
      Verify(input);
      try {
        ForEachRow(input, add);
      } catch (const sql::Error& error) {
        Fail("cannot merge {}: {}", path, error.what());
      }
    }
  });
}

void CopyEntries(Database& from, const std::set<Key>& keys, Database& to) {
  // The rows that these refer to are found first.
  std::set<std::string> wanted;
  for (const Key& key : keys) {
    wanted.insert({key.workload, key.hardware});
    from.connection().Query("SELECT source FROM workloads WHERE id = ?", {key.workload},
                            [&](const sql::Row& row) { wanted.insert(row.Text(0)); });
  }
  Import(to, [&](const AddRow& add) {
    const auto add_if_wanted = [&](Table table, const Values& values) {
      if (table < Table::kContexts ? wanted.contains(TextOf(values[0]))
                                   : keys.contains({TextOf(values[0]), TextOf(values[1]), TextOf(values[2])}))
        add(table, values);
    };
    ForEachRow(from, add_if_wanted, Extent::kStanding);
  });
}

void Dump(Database& database, const Sink& sink) {
  ForEachRow(database, [&](Table table, const Values& values) { sink(Line(table, values)); });
}

void Load(std::istream& in, const std::string& name, Database& database) {
  Import(database, [&](const AddRow& add) {
    int64_t number = 1;
    for (std::string line; std::getline(in, line); ++number) {
      if (llvm::StringRef(line).trim().empty()) continue;
      try {
        Json json = Json::parse(line);
        const auto* form = std::ranges::find(kForms, json.at("row").get<std::string>(), &TableForm::name);
        if (form == kForms.end()) Fail("there is no kind of row {}", json["row"].dump());
        Values values;
        for (const std::string& column : Split(form->columns, ','))
          values.push_back(FromJson(json.at(column)));
        add(static_cast<Table>(form - kForms.begin()), values);
      } catch (const std::exception& error) {
        Fail("{}:{}: {}", name, number, error.what());
      }
    }
    if (in.bad()) Fail("cannot read {}", name);
  });
}

std::string Checksum(Database& database) {
  llvm::BLAKE3 hash;
  ForEachRow(database, [&](Table table, const Values& values) { hash.update(Line(table, values)); });
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

void Verify(Database& database) {
  sql::Connection& connection = database.connection();
  connection.Query("PRAGMA quick_check(1)", {}, [&](const sql::Row& row) {
    if (row.Text(0) != "ok") Fail("database {} is damaged: {}", connection.path(), row.Text(0));
  });
  const std::string stored = PublishedChecksum(connection);
  if (!stored.empty() && stored != Checksum(database))
    Fail("database {} is damaged: it has changed since it was published", connection.path());
}

}  // namespace hone

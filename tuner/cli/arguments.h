// What the command line says, as plain values, and how commands read it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "results/database.h"
#include "search_spaces/suite.h"

namespace hone {

enum ExitCode : uint8_t { kDone = 0, kRegression = 1, kError = 2, kInconclusive = 3 };

struct CommonArguments {
  std::vector<std::string> workload;
  std::optional<std::string> database;
  std::vector<std::string> bases;
  std::string target;                  // empty means "cpu", or for a listing every target
  std::vector<std::string> libraries;  // for the JIT to link
  bool json = false;
};

// --db, else $HONE_DB, else hone.db.
std::string DatabasePath(const CommonArguments& arguments);
// Each --base, else $HONE_BASE_DB.
std::vector<Database> OpenBases(const CommonArguments& arguments);
// The database, unless none is named and there is no hone.db, and then the bases. Notes on standard error if
// that is none.
std::vector<Database> OpenLayers(const CommonArguments& arguments);
// CheckOutput, for an option that is empty if it was not given. The functions here note the files that they
// read, so call it after them.
void CheckOutputIfGiven(const std::string& output);
// Notes the database and the libraries, before the command runs.
void NoteCommonFiles(const CommonArguments& arguments);

// As the JIT takes them: a name with no slash is a file here, if there is one, or else the loader's to find.
std::vector<std::string> LibraryPaths(const CommonArguments& arguments);
void LinkLibraries(const CommonArguments& arguments);

WorkloadSpec ReadSpec(const CommonArguments& arguments);
// BindWorkload, which also notes the files of a problem.
Workload BindAndNote(WorkloadSpec spec);
inline Workload ReadWorkload(const CommonArguments& arguments) { return BindAndNote(ReadSpec(arguments)); }
bool IsSuite(const std::string& word);
// Suite files, or one workload, which may have value lists.
Suite ReadWorkloads(const CommonArguments& arguments);

// Those with a champion for the hardware and timing of `own`.
Suite StoredWorkloads(Database& database, const Key& own);

// Such as 500ms, 10s, 2m, 1h30m, or plain seconds. Throws Error, naming `option`.
double ParseSeconds(std::string_view option, std::string_view text);
// The same for an option that deletes, where a bare 30 may be meant as days and so is refused.
double ParseSecondsWithUnit(std::string_view option, std::string_view text);

}  // namespace hone
